import { render } from 'preact';
import { App } from './app/App';
import { applyBrand } from './app/brand';
import { loadConfig } from './app/config';
import { reportHeight } from './app/embed';
import { startPreferences } from './app/preferences';
import { startRouter } from './app/router';
import './styles/index.css';

startRouter();
startPreferences();

const root = document.getElementById('app');
if (root) {
  const config = await loadConfig();
  applyBrand(config);
  reportHeight(root, config);
  render(<App config={config} />, root);
}
