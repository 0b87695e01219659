// Runs one file of browser tests. The suite in test/portal starts the system and calls this.
import path from 'node:path';
import process from 'node:process';
import { build } from 'esbuild';

const root = path.resolve(import.meta.dirname, '..');
const name = process.argv[2];
const outfile = path.join(root, `node_modules/.cache/${name}.test.mjs`);

await build({
  entryPoints: [path.join(root, `test/${name}.test.ts`)],
  outfile,
  bundle: true,
  packages: 'external',
  platform: 'node',
  format: 'esm',
  sourcemap: 'inline',
});
process.setSourceMapsEnabled(true);
await import(outfile);
