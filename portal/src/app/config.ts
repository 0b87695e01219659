/** The installation's settings: `--portal-theme`, `--allow-origin`, `--portal-sign-in-url` and `--oidc-issuer`. */
export interface Config {
  name: string;
  logo: string;
  color: string;
  allowedOrigins: string[] | null;
  signInUrl: string;
  consoleSignIn: boolean;
}

const plain: Config = { name: '', logo: '', color: '', allowedOrigins: [], signInUrl: '', consoleSignIn: false };

/** Falls back to no theme and no allowed origin; the first API call then reports what is wrong. */
export async function loadConfig(): Promise<Config> {
  try {
    const response = await fetch('./config.json', { signal: AbortSignal.timeout(10_000) });
    return response.ok ? ((await response.json()) as Config) : plain;
  } catch {
    return plain;
  }
}
