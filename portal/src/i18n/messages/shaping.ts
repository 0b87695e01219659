import type { Messages } from '../message';

export const shapingMessages = {
  'format.original': ['The payload as it is', 'O payload como está', 'El payload tal cual'],
  'format.slack': ['Slack message', 'Mensagem do Slack', 'Mensaje de Slack'],
  'format.standard': ['Standard Webhooks envelope', 'Envelope Standard Webhooks', 'Sobre de Standard Webhooks'],
  'format.cloudevents': ['CloudEvent', 'CloudEvent', 'CloudEvent'],
  'format.joinotify': ['Joinotify for WordPress', 'Joinotify para WordPress', 'Joinotify para WordPress'],
  'format.custom': ['Custom', 'Personalizado', 'Personalizado'],
  'transform.format': ['Format', 'Formato', 'Formato'],
  'transform.body': ['Body', 'Corpo', 'Cuerpo'],
  'transform.body.hint': [
    'CEL over payload, field, tenant, id and createdAt.',
    'CEL sobre payload, field, tenant, id e createdAt.',
    'CEL sobre payload, field, tenant, id y createdAt.',
  ],
  'transform.contentType': ['Content type', 'Tipo de conteúdo', 'Tipo de contenido'],
  'transform.contentType.hint': [
    'A form takes a map, and any other type but JSON a string.',
    'Um formulário aceita um mapa; outro tipo que não seja JSON, uma string.',
    'Un formulario admite un mapa; cualquier otro tipo salvo JSON, una cadena.',
  ],
  'transform.headers': ['Computed headers', 'Cabeçalhos calculados', 'Cabeceras calculadas'],
  'transform.headers.hint': [
    'A name, a colon and CEL on each line. Secrets belong in the credentials.',
    'Um nome, dois-pontos e CEL em cada linha. Segredos vão nas credenciais.',
    'Un nombre, dos puntos y CEL en cada línea. Los secretos van en las credenciales.',
  ],
  'preview.request': ['What would be sent', 'O que seria enviado', 'Lo que se enviaría'],

  'batch.title': ['Batches', 'Lotes', 'Lotes'],
  'batch.text': ['Receive many events in one request.', 'Receba vários eventos em uma requisição.', 'Recibe varios eventos en una solicitud.'],
  'batch.enabled': ['Send in batches', 'Enviar em lotes', 'Enviar en lotes'],
  'batch.hint': [
    'The body becomes a list under "data". A batch goes when it reaches one of its limits.',
    'O corpo passa a ser uma lista em "data". Um lote sai ao atingir um de seus limites.',
    'El cuerpo pasa a ser una lista en "data". Un lote sale al alcanzar uno de sus límites.',
  ],
  'batch.maxEvents': ['Most events', 'Máximo de eventos', 'Máximo de eventos'],
  'batch.maxBytes': ['Most bytes', 'Máximo de bytes', 'Máximo de bytes'],
  'batch.maxWait': ['Longest wait', 'Espera máxima', 'Espera máxima'],
  'batch.summary': ['Up to {events} events or {wait}', 'Até {events} eventos ou {wait}', 'Hasta {events} eventos o {wait}'],

  'login.title': ['Broker login', 'Acesso ao broker', 'Acceso al bróker'],
  'login.hint': [
    'For Kafka, NATS, RabbitMQ, SQS or S3. It is not shown again.',
    'Para Kafka, NATS, RabbitMQ, SQS ou S3. Não é exibido de novo.',
    'Para Kafka, NATS, RabbitMQ, SQS o S3. No se vuelve a mostrar.',
  ],
  'login.username': ['User name', 'Usuário', 'Usuario'],
  'login.password': ['Password', 'Senha', 'Contraseña'],
  'login.accessKeyID': ['Access key ID', 'ID da chave de acesso', 'ID de clave de acceso'],
  'login.secretAccessKey': ['Secret access key', 'Chave de acesso secreta', 'Clave de acceso secreta'],
  'attempt.acknowledged': ['Acknowledged', 'Confirmado', 'Confirmado'],

  'sources.title': ['Sources', 'Fontes', 'Fuentes'],
  'sources.text': [
    'The outboxes and brokers that events are read from.',
    'Os outboxes e brokers de onde os eventos são lidos.',
    'Los outboxes y brókeres de los que se leen los eventos.',
  ],
  'sources.state': ['State', 'Estado', 'Estado'],
  'sources.reading': ['Reading', 'Lendo', 'Leyendo'],
  'sources.backlog': ['Waiting', 'Aguardando', 'En espera'],
  'sources.backlogUnknown': ['Unknown', 'Desconhecido', 'Desconocido'],
  'sources.rejected': ['Rejected', 'Rejeitadas', 'Rechazados'],
  'sources.lastEvent': ['Last event', 'Último evento', 'Último evento'],
} as const satisfies Messages;
