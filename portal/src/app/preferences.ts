import { language, matchLanguage, type Language } from '../i18n';
import { route } from './router';
import { Store } from './store';

export type Theme = 'light' | 'dark';

const systemIsDark = matchMedia('(prefers-color-scheme: dark)');
let chosen = new URLSearchParams();

export const theme = new Store<Theme>('light');

function apply(): void {
  const named = chosen.get('theme');
  theme.set(named === 'light' || named === 'dark' ? named : systemIsDark.matches ? 'dark' : 'light');
  language.set(matchLanguage([chosen.get('lang') ?? '', ...navigator.languages]));
  document.documentElement.dataset.theme = theme.value;
  document.documentElement.lang = language.value;
  // The address is the only place that keeps a choice, and an older history entry may lack it.
  const address = new URL(location.href);
  address.search = chosen.toString();
  if (address.href !== location.href) history.replaceState(history.state, '', address);
}

export function chooseTheme(value: Theme): void {
  chosen.set('theme', value);
  apply();
}

export function chooseLanguage(value: Language): void {
  chosen.set('lang', value);
  apply();
}

export function startPreferences(): void {
  chosen = new URLSearchParams(location.search);
  apply();
  systemIsDark.addEventListener('change', apply);
  route.subscribe(apply);
}
