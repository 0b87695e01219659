import { render } from 'preact';
import { App } from './app/App';
import { loadConfig } from './app/config';
import { onParentSignOut, reportHeight } from './app/embed';
import { endSessionOnLeaving } from './app/leaving';
import { startPreferences } from './app/preferences';
import { finishSignIn } from './app/providerSignIn';
import { startRouter } from './app/router';
import { signOut } from './app/signOut';
import { connectTabs } from './app/tabs';
import './styles/index.css';

finishSignIn();
endSessionOnLeaving();
startRouter();
startPreferences();
onParentSignOut(signOut);

const root = document.getElementById('app');
if (root) {
  const config = await loadConfig();
  connectTabs(config);
  reportHeight(root, config);
  render(<App config={config} />, root);
}
