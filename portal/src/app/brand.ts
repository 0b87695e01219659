import { api, bearing, data } from '../api/client';
import type { Config } from './config';

type Rgb = readonly number[];

const white = [255, 255, 255];
const black = [0, 0, 0];

// The backgrounds with the least contrast that coloured text is set on, from styles/tokens.css.
const lightBackground = [232, 232, 238];
const darkBackground = [44, 46, 56];

/** WCAG's relative luminance. */
function luminance(color: Rgb): number {
  const [r = 0, g = 0, b = 0] = color.map((value) => value / 255).map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
  return 0.2126 * r + 0.7152 * g + 0.0722 * b;
}

function contrast(a: Rgb, b: Rgb): number {
  const ratio = (luminance(a) + 0.05) / (luminance(b) + 0.05);
  return Math.max(ratio, 1 / ratio);
}

/** Moves a colour toward another just until it can be read on a background. */
function readable(color: Rgb, background: Rgb, toward: Rgb): Rgb {
  for (let share = 0; share < 1; share += 0.02) {
    const mixed = color.map((value, i) => Math.round(value + ((toward[i] ?? 0) - value) * share));
    if (contrast(mixed, background) >= 4.6) return mixed;
  }
  return toward;
}

function toRgb(color: string): Rgb | null {
  const canvas = document.createElement('canvas').getContext('2d');
  if (!canvas || !CSS.supports('color', color)) return null;
  canvas.fillStyle = color;
  return /^#(..)(..)(..)$/.exec(canvas.fillStyle)?.slice(1).map((hex) => parseInt(hex, 16)) ?? null;
}

export type Brand = Pick<Config, 'name' | 'logo' | 'color'>;

export const noBrand: Brand = { name: '', logo: '', color: '' };

let loaded: { account: string; brand: Brand | null } | undefined;

/** Returns the brand of a token's namespace, or null if that has the installation's. It asks once for an account. */
export async function loadBrand(account: string, token: string, signal: AbortSignal): Promise<Brand | null> {
  if (loaded?.account === account) return loaded.brand;
  const { own, ...brand } = await data(api.GET('/me/theme', { signal, headers: bearing(token) }));
  loaded = { account, brand: own ? brand : null };
  return loaded.brand;
}

const icon = document.querySelector('link[rel=icon]');
const plainIcon = icon?.getAttribute('href') ?? '';

/** Takes a brand's colour and logo. Text in that colour is darkened or lightened until it has enough contrast. */
export function applyBrand({ color, logo }: Brand): void {
  icon?.setAttribute('href', logo || plainIcon);
  const brand = toRgb(color);
  // An empty value removes the property.
  const set = (name: string, value: Rgb | null) => document.documentElement.style.setProperty(name, value ? `rgb(${value.join(' ')})` : '');
  set('--brand', brand);
  set('--on-brand', brand && (contrast(brand, white) >= 4.5 ? white : black));
  set('--brand-on-light', brand && readable(brand, lightBackground, black));
  set('--brand-on-dark', brand && readable(brand, darkBackground, white));
}
