import type { Messages } from '../message';

export const catalogueMessages = {
  'catalogue.count': [
    '{count} event type | {count} event types',
    '{count} tipo de evento | {count} tipos de evento',
    '{count} tipo de evento | {count} tipos de evento',
  ],
  'catalogue.deprecated.text': [
    'This event type may stop being sent. Avoid it in new integrations.',
    'Este tipo de evento pode deixar de ser enviado. Evite-o em novas integrações.',
    'Este tipo de evento podría dejar de enviarse. Evítalo en integraciones nuevas.',
  ],
  'catalogue.description': [
    'The events that you can subscribe to, and what each one holds.',
    'Os eventos que você pode assinar, e o que cada um contém.',
    'Los eventos a los que puedes suscribirte, y lo que contiene cada uno.',
  ],
  'catalogue.description.team': [
    'Managed in Kubernetes, as EventType resources.',
    'Gerenciados no Kubernetes, como recursos EventType.',
    'Se gestionan en Kubernetes, como recursos EventType.',
  ],
  'catalogue.download': ['Download OpenAPI', 'Baixar OpenAPI', 'Descargar OpenAPI'],
  'catalogue.empty': ['No event types yet', 'Ainda não há tipos de evento', 'Aún no hay tipos de evento'],
  'catalogue.empty.team': [
    'Apply EventType resources to this namespace, and customers will see them here.',
    'Aplique recursos EventType neste namespace, e os clientes os verão aqui.',
    'Aplica recursos EventType en este namespace y los clientes los verán aquí.',
  ],
  'catalogue.empty.text': [
    'None has been documented. An endpoint can still subscribe to events by name.',
    'Nenhum foi documentado. Um endpoint ainda pode assinar eventos pelo nome.',
    'No se ha documentado ninguno. Aun así, un endpoint puede suscribirse a eventos por su nombre.',
  ],
  'catalogue.fields': ['Fields', 'Campos', 'Campos'],
  'catalogue.internal': ['Internal', 'Interno', 'Interno'],
  'catalogue.internal.text': [
    'Tenants never see or receive this event type.',
    'Os clientes nunca veem nem recebem este tipo de evento.',
    'Los clientes nunca ven ni reciben este tipo de evento.',
  ],
  'catalogue.noMatch': ['No event type matches', 'Nenhum tipo de evento corresponde', 'Ningún tipo de evento coincide'],
  'catalogue.notReady': ['Not ready', 'Não pronto', 'No listo'],
  'catalogue.recent': ['Recent events', 'Eventos recentes', 'Eventos recientes'],
  'catalogue.schema': ['Schema', 'Esquema', 'Esquema'],
  'catalogue.search': ['Search event types', 'Buscar tipos de evento', 'Buscar tipos de evento'],
  'catalogue.types': ['All event types', 'Todos os tipos de evento', 'Todos los tipos de evento'],
  'catalogue.undescribed': [
    'It has no schema or example. Recent events show what it holds.',
    'Ele não tem esquema nem exemplo. Os eventos recentes mostram o que contém.',
    'No tiene esquema ni ejemplo. Los eventos recientes muestran lo que contiene.',
  ],
  'catalogue.unknown': ['There is no event type {field}', 'Não existe o tipo de evento {field}', 'No existe el tipo de evento {field}'],
  'catalogue.validation': ['Validation', 'Validação', 'Validación'],
  'catalogue.validation.Enforce': [
    'A payload that breaks the schema is refused',
    'Um payload fora do esquema é recusado',
    'Se rechaza el payload que no cumple el esquema',
  ],
  'catalogue.validation.None': ['Payloads are not checked', 'Os payloads não são verificados', 'Los payloads no se comprueban'],
  'catalogue.validation.Warn': [
    'A payload that breaks the schema gets a warning',
    'Um payload fora do esquema gera um aviso',
    'El payload que no cumple el esquema genera un aviso',
  ],

  'schema.anyOf': ['Option {name} (one or more apply)', 'Opção {name} (vale uma ou mais)', 'Opción {name} (se cumple una o más)'],
  'schema.noFields': ['The schema lists no fields.', 'O esquema não lista campos.', 'El esquema no enumera campos.'],
  'schema.oneOf': ['Option {name}', 'Opção {name}', 'Opción {name}'],
  'schema.others': ['Any other key', 'Qualquer outra chave', 'Cualquier otra clave'],
  'schema.parts': ['{count} definition | {count} definitions', '{count} definição | {count} definições', '{count} definición | {count} definiciones'],
  'schema.pattern': ['Keys that match {name}', 'Chaves que correspondem a {name}', 'Claves que coinciden con {name}'],
  'schema.payloadIs': ['The payload’s type is', 'O tipo do payload é', 'El tipo del payload es'],
  'schema.properties': ['{count} field | {count} fields', '{count} campo | {count} campos', '{count} campo | {count} campos'],
  'schema.required': ['required', 'obrigatório', 'obligatorio'],
  'schema.values': ['Always | One of {count}', 'Sempre | Um de {count}', 'Siempre | Uno de {count}'],
} as const satisfies Messages;
