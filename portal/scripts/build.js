// Writes the bundle that the dispatcher embeds. The same sources give the same bytes.
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';

const maxCompressedBytes = 150_000;
const root = path.resolve(import.meta.dirname, '..');
const dist = path.resolve(root, '../dispatcher/internal/portal/dist');

const { outputFiles } = await build({
  absWorkingDir: root,
  entryPoints: { portal: 'src/main.tsx' },
  entryNames: 'assets/[name]-[hash]',
  outdir: dist,
  bundle: true,
  minify: true,
  format: 'esm',
  charset: 'utf8',
  target: ['chrome123', 'firefox121', 'safari17.5'],
  loader: { '.txt': 'text' },
  banner: { js: '/*! Includes Preact (c) Jason Miller and openapi-fetch (c) Drew Powers, both under the MIT licence. */' },
  write: false,
});

const files = new Map(outputFiles.map((file) => [path.relative(dist, file.path).replaceAll(path.sep, '/'), file.contents]));
const asset = (extension) => './' + [...files.keys()].find((name) => name.endsWith(extension));
const page = await readFile(path.join(root, 'src/index.html'), 'utf8');
files.set('index.html', page.replace('{script}', asset('.js')).replace('{styles}', asset('.css')));

const compressed = [...files.values()].reduce((sum, contents) => sum + gzipSync(contents).length, 0);
if (compressed > maxCompressedBytes) {
  throw new Error(`the first load is ${compressed} bytes compressed, over the limit of ${maxCompressedBytes}`);
}

await rm(dist, { recursive: true, force: true });
await mkdir(path.join(dist, 'assets'), { recursive: true });
for (const [name, contents] of files) await writeFile(path.join(dist, name), contents);
console.log(`portal: ${compressed} of ${maxCompressedBytes} bytes compressed`);
