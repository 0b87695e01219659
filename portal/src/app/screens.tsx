import type { VNode } from 'preact';
import { ActivityScreen } from '../activity/ActivityList';
import { CatalogueScreen } from '../catalogue/CatalogueScreen';
import { AccessScreen } from '../console/AccessScreen';
import { OverviewScreen } from '../console/OverviewScreen';
import { SearchScreen } from '../console/SearchScreen';
import { TenantScreen } from '../console/TenantScreen';
import { TenantsScreen } from '../console/TenantsScreen';
import { UsageScreen } from '../console/UsageScreen';
import { EndpointScreen } from '../endpoints/EndpointScreen';
import { EndpointsScreen } from '../endpoints/EndpointsScreen';
import { EditEndpointScreen, NewEndpointScreen } from '../form/screens';
import { DeliveriesScreen } from '../history/DeliveryList';
import { DeliveryScreen } from '../history/DeliveryScreen';
import { EventScreen } from '../history/EventScreen';
import { EventsScreen } from '../history/EventsScreen';
import type { Session } from './session';

function consoleScreen([section, id]: string[]): VNode | undefined {
  switch (section) {
    case 'overview':
      return <OverviewScreen />;
    case 'tenants':
      return id ? <TenantScreen key={id} id={id} /> : <TenantsScreen />;
    case 'usage':
      return <UsageScreen />;
    case 'access':
      return <AccessScreen />;
    case 'search':
      return <SearchScreen />;
    default:
      return undefined;
  }
}

export const isConsoleOnly = (segments: string[]): boolean => consoleScreen(segments) !== undefined;

/** Returns the screen at a path, or nothing if the session has no such screen. */
export function screenAt(segments: string[], { team, canManage }: Session): VNode | undefined {
  const [section, id, tab] = segments;
  switch (section) {
    case 'endpoints':
      if (id === 'new' && canManage) return <NewEndpointScreen />;
      if (!id || id === 'new') return <EndpointsScreen />;
      return tab === 'edit' && canManage ? <EditEndpointScreen key={id} id={id} /> : <EndpointScreen key={id} id={id} tab={tab} />;
    case 'deliveries':
      return id ? <DeliveryScreen key={id} id={id} /> : <DeliveriesScreen />;
    case 'events':
      return id ? <EventScreen key={id} id={id} /> : <EventsScreen />;
    case 'event-types':
      return <CatalogueScreen field={id} />;
    case 'activity':
      return <ActivityScreen />;
    default:
      return team ? consoleScreen(segments) : undefined;
  }
}
