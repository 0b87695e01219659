import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { promisify } from 'node:util';
import type { Received } from './receiver';

/** A program that gives each line of the file "requests" to the snippet, and prints what it says. */
interface Runner {
  snippet: string;
  files: Record<string, string>;
  command: [string, ...string[]];
}

// A line is the key, the body, and each header's name and value, all in hex and apart by commas.
const runners: Record<string, Runner> = {
  'Node.js': {
    snippet: 'snippet.mjs',
    command: [process.execPath, 'main.mjs'],
    files: {
      'main.mjs': `import { readFileSync } from "node:fs";
import { verify } from "./snippet.mjs";
for (const line of readFileSync("requests", "utf8").split("\\n")) {
  const [key, body, ...rest] = line.split(",").map((part) => Buffer.from(part, "hex"));
  const headers = {};
  while (rest.length) headers[rest.shift()] = String(rest.shift());
  console.log(verify(String(key), headers, body));
}`,
    },
  },
  Python: {
    snippet: 'snippet.py',
    command: ['python3', 'main.py'],
    files: {
      'main.py': `from snippet import verify
for line in open("requests"):
    key, body, *rest = map(bytes.fromhex, line.strip().split(","))
    print(verify(key.decode(), {n.decode(): v.decode() for n, v in zip(rest[::2], rest[1::2])}, body))`,
    },
  },
  Go: {
    snippet: 'snippet.go',
    command: ['go', 'run', 'main.go', 'snippet.go'],
    files: {
      'main.go': `package main
import ("encoding/hex"; "fmt"; "net/http"; "os"; "strings")
func main() {
	text, _ := os.ReadFile("requests")
	for _, line := range strings.Split(string(text), "\\n") {
		parts, header := strings.Split(line, ","), http.Header{}
		for i := range parts { raw, _ := hex.DecodeString(parts[i]); parts[i] = string(raw) }
		for i := 2; i < len(parts); i += 2 { header.Set(parts[i], parts[i+1]) }
		fmt.Println(Verify(parts[0], header, []byte(parts[1])))
	}
}`,
    },
  },
  PHP: {
    snippet: 'snippet.php',
    command: ['php', '-d', 'display_errors=stdout', 'main.php'],
    files: {
      'main.php': `<?php require 'snippet.php';
foreach (file('requests', FILE_IGNORE_NEW_LINES) as $line) {
    $parts = array_map('hex2bin', explode(',', $line));
    echo json_encode(verify($parts[0], array_column(array_chunk(array_slice($parts, 2), 2), 1, 0), $parts[1])), "\\n";
}`,
    },
  },
  Ruby: {
    snippet: 'snippet.rb',
    command: ['ruby', 'main.rb'],
    files: {
      'main.rb': `require_relative "snippet"
File.readlines("requests", chomp: true).each do |line|
  key, body, *rest = line.split(",", -1).map { |part| [part].pack("H*") }
  puts verify(key.force_encoding("UTF-8"), rest.each_slice(2).to_h, body)
end`,
    },
  },
  Java: {
    snippet: 'Webhooks.java',
    command: ['sh', '-c', 'javac Main.java Webhooks.java && java Main'],
    files: {
      'Main.java': `import java.util.*;
class Main {
    static String text(String hex) throws Exception { return new String(HexFormat.of().parseHex(hex), "UTF-8"); }
    public static void main(String[] args) throws Exception {
        for (String line : java.nio.file.Files.readAllLines(java.nio.file.Path.of("requests"))) {
            String[] parts = line.split(",", -1);
            Map<String, String> headers = new HashMap<>();
            for (int i = 2; i < parts.length; i += 2) headers.put(text(parts[i]), text(parts[i + 1]));
            System.out.println(Webhooks.verify(text(parts[0]), headers, HexFormat.of().parseHex(parts[1])));
        }
    }
}`,
    },
  },
};

/** The languages whose snippets are run: ENTREGA_TEST_SNIPPETS, apart by commas, or else those that the tests' own tools can run. */
export const languagesToRun = (...builtIn: string[]): string[] => process.env.ENTREGA_TEST_SNIPPETS?.split(',') ?? builtIn;

export type Trial = readonly [key: string, request: Received];

const lineOf = ([key, { headers, body }]: Trial) =>
  [key, body, ...Object.entries(headers).flatMap(([name, value]) => [name, String(value)])].map((part) => Buffer.from(part).toString('hex')).join(',');

/** Runs a snippet in its own language, and returns what it says of each request. */
export async function runSnippet(language: string, code: string, trials: Trial[]): Promise<boolean[]> {
  const { snippet, files, command: [program, ...args] } = runners[language] ?? assert.fail(`there is no runner for ${language}`);
  const cwd = await mkdtemp(path.join(tmpdir(), 'snippet-'));
  try {
    const all = { ...files, [snippet]: code.replace(/^package webhooks$/m, 'package main'), requests: trials.map(lineOf).join('\n') };
    for (const [name, text] of Object.entries(all)) await writeFile(path.join(cwd, name), text);
    const { stdout } = await promisify(execFile)(program, args, { cwd });
    return stdout.trim().toLowerCase().split('\n').map((line) => JSON.parse(line) as boolean);
  } finally {
    await rm(cwd, { recursive: true });
  }
}
