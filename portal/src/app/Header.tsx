import { language, languages, t, type Language, type PlainKey } from '../i18n';
import { Badge } from '../ui/Badge';
import { Button, LinkButton } from '../ui/Button';
import { Select } from '../ui/fields';
import { Icon } from '../ui/Icon';
import { Tabs } from '../ui/Tabs';
import { access } from './credential';
import { embedded } from './embed';
import { chooseLanguage, chooseTheme, theme } from './preferences';
import { useSession } from './session';
import { signOut } from './signOut';
import { useStore } from './store';

const sections: { name: string; label: PlainKey; teamOnly?: true }[] = [
  { name: 'overview', label: 'nav.overview', teamOnly: true },
  { name: 'tenants', label: 'nav.tenants', teamOnly: true },
  { name: 'endpoints', label: 'nav.endpoints' },
  { name: 'deliveries', label: 'nav.deliveries' },
  { name: 'events', label: 'nav.events' },
  { name: 'event-types', label: 'nav.catalogue' },
  { name: 'usage', label: 'nav.usage', teamOnly: true },
  { name: 'activity', label: 'nav.activity' },
  { name: 'access', label: 'access.title', teamOnly: true },
  { name: 'search', label: 'nav.search', teamOnly: true },
];

/** The name, the preferences and signing out. In a frame, the page around it has its own. */
function Masthead() {
  const { config, me, team } = useSession();
  const dark = useStore(theme) === 'dark';
  const { returnUrl } = useStore(access);
  const back = config.name ? t('shell.backTo', { name: config.name }) : t('shell.back');
  return (
    <div class="masthead">
      <span class="brand">
        {config.logo ? <img src={config.logo} alt="" /> : <span class="brand-mark"><Icon name="send" /></span>}
        <span class="truncate">{config.name || (team ? 'Entrega' : 'Webhooks')}</span>
      </span>
      <span class="account truncate">{team ? me.namespace : me.tenant}</span>
      {team && <span class="wide-only"><Badge tone="info">{t('shell.console')}</Badge></span>}
      <div class="actions push">
        {me.user && <span class="wide-only truncate muted signed-in-user" title={me.user}>{me.displayName ?? me.user}</span>}
        {returnUrl && <LinkButton kind="quiet" icon="back" href={returnUrl} label={back}><span class="wide-only truncate">{back}</span></LinkButton>}
        <Select
          hideLabel
          label={t('shell.language')}
          value={language.value}
          options={Object.entries(languages).map(([tag, { name }]) => [tag as Language, name] as const)}
          onChange={chooseLanguage}
        />
        <Button kind="quiet" icon={dark ? 'sun' : 'moon'} label={t(dark ? 'shell.light' : 'shell.dark')} onClick={() => chooseTheme(dark ? 'light' : 'dark')} />
        <Button kind="quiet" icon="signOut" label={t('shell.signOut')} onClick={signOut}><span class="wide-only">{t('shell.signOut')}</span></Button>
      </div>
    </div>
  );
}

export function Header({ section }: { section: string }) {
  const { team } = useSession();
  const tabs = sections.filter(({ teamOnly }) => team || !teamOnly).map(({ name, label }) => ({ href: `#/${name}`, label: t(label), current: name === section }));
  return (
    <header class="header">
      <div class="column">
        {!embedded && <Masthead />}
        <Tabs label={t('nav.label')} tabs={tabs} />
      </div>
    </header>
  );
}
