import type { Messages } from '../message';

const url = [
  'Enter a whole address without spaces, such as https://example.com/path.',
  'Digite um endereço completo e sem espaços, como https://example.com/path.',
  'Escribe una dirección completa y sin espacios, como https://example.com/path.',
] as const;
const expression = ['This expression does not work: {detail}', 'Esta expressão não funciona: {detail}', 'Esta expresión no funciona: {detail}'] as const;
const plainText = ['Use plain text on one line.', 'Use texto simples, em uma linha.', 'Usa texto simple, en una línea.'] as const;

/**
 * Why a save failed. `refusal.CODE.FIELD` and `refusal.CODE` word a refusal that has a code, `rule.FIELD` one that has
 * none, and `save.STATUS` one that has no field.
 */
export const refusalMessages = {
  'refusal.authorization_twice': [
    'Use only one of OAuth 2.0, an Authorization header, and a user and password in the URL.',
    'Use só um destes: OAuth 2.0, um cabeçalho Authorization, ou usuário e senha na URL.',
    'Usa solo uno de estos: OAuth 2.0, una cabecera Authorization, o usuario y contraseña en la URL.',
  ],
  'refusal.destination_refused': [
    'Events cannot be sent there. Use a public address that begins with https://.',
    'Não é possível enviar para esse destino. Use um endereço público que comece com https://.',
    'No se puede enviar a ese destino. Usa una dirección pública que empiece por https://.',
  ],
  'refusal.invisible_character': [
    'This holds a character that cannot be seen. Type it again instead of pasting it.',
    'Há um caractere invisível aqui. Digite de novo em vez de colar.',
    'Contiene un carácter invisible. Escríbelo de nuevo en lugar de pegarlo.',
  ],
  'refusal.managed_in_kubernetes': [
    'The provider has set this, or credentials that depend on it, so it cannot be changed here.',
    'O provedor definiu isto, ou credenciais que dependem disto; não é possível alterar aqui.',
    'El proveedor configuró esto, o credenciales que dependen de ello; no se puede cambiar aquí.',
  ],
  'refusal.not_a_number': ['Enter a whole number.', 'Digite um número inteiro.', 'Escribe un número entero.'],
  'refusal.not_batchable.batch': [
    'Slack takes one message at a time. Turn off batches, or choose another format.',
    'O Slack aceita uma mensagem por vez. Desative os lotes ou escolha outro formato.',
    'Slack admite un mensaje cada vez. Desactiva los lotes o elige otro formato.',
  ],
  'refusal.not_batchable.transform.contentType': [
    'Batches are JSON. Choose a JSON type, or turn off batches.',
    'Lotes são JSON. Escolha um tipo JSON ou desative os lotes.',
    'Los lotes son JSON. Elige un tipo JSON o desactiva los lotes.',
  ],
  'refusal.not_batchable.transform.headers': [
    'A batch has many events, so it cannot have computed headers. Remove them, or turn off batches.',
    'Um lote tem vários eventos e não pode ter cabeçalhos calculados. Remova-os ou desative os lotes.',
    'Un lote tiene varios eventos y no puede llevar cabeceras calculadas. Quítalas o desactiva los lotes.',
  ],
  'refusal.not_for_destination': [
    'This does not apply to this kind of URL. Remove it.',
    'Isto não se aplica a este tipo de URL. Remova-o.',
    'Esto no se aplica a este tipo de URL. Quítalo.',
  ],
  'refusal.not_stored': ['No value is stored. Enter one.', 'Não há valor guardado. Digite um.', 'No hay ningún valor guardado. Escribe uno.'],
  'refusal.origin_changed': [
    'The URL now leads to another server, and stored secrets are not sent there. Enter every value again, or remove them.',
    'A URL agora leva a outro servidor, e os segredos guardados não são enviados para lá. Digite todos os valores de novo ou remova-os.',
    'La URL ahora lleva a otro servidor, y los secretos guardados no se envían allí. Escribe de nuevo todos los valores o quítalos.',
  ],
  'refusal.provider_only': ['Only the provider can set this.', 'Só o provedor pode definir isto.', 'Solo el proveedor puede configurar esto.'],
  'refusal.repeated': ['This header is given twice.', 'Este cabeçalho aparece duas vezes.', 'Esta cabecera aparece dos veces.'],
  'refusal.repeated.url': [
    'Give the login either in the URL or under Credentials.',
    'Informe os dados de acesso na URL ou em Credenciais, não nos dois.',
    'Indica los datos de acceso en la URL o en Credenciales, no en ambos.',
  ],
  'refusal.required': ['Fill this in.', 'Preencha este campo.', 'Rellena este campo.'],
  'refusal.required.credentials': [
    'This broker needs a login. Fill in both parts.',
    'Este broker exige dados de acesso. Preencha as duas partes.',
    'Este bróker exige datos de acceso. Rellena las dos partes.',
  ],
  'refusal.required.events': ['Choose at least one event type.', 'Escolha pelo menos um tipo de evento.', 'Elige al menos un tipo de evento.'],
  'refusal.required.headers': ['Each header needs a name and a value.', 'Cada cabeçalho precisa de nome e valor.', 'Cada cabecera necesita un nombre y un valor.'],
  'refusal.required.url': ['Enter the URL that receives the events.', 'Digite a URL que recebe os eventos.', 'Escribe la URL que recibe los eventos.'],
  'refusal.reserved': [
    'This header is set automatically. Use another name.',
    'Este cabeçalho é definido automaticamente. Use outro nome.',
    'Esta cabecera se define automáticamente. Usa otro nombre.',
  ],
  'refusal.taken': ['Another endpoint already has this.', 'Outro endpoint já usa este valor.', 'Otro endpoint ya usa este valor.'],
  'refusal.too_large': ['Must be at most {limit}.', 'Deve ser no máximo {limit}.', 'Debe ser como máximo {limit}.'],
  'refusal.too_long': ['Use at most {limit} characters.', 'Use no máximo {limit} caracteres.', 'Usa como máximo {limit} caracteres.'],
  'refusal.too_many': ['Use at most {limit} of these.', 'Use no máximo {limit} itens.', 'Usa como máximo {limit} elementos.'],
  'refusal.too_many.tenant': [
    'The limit of {limit} endpoints has been reached. Delete one first.',
    'O limite de {limit} endpoints foi atingido. Exclua um primeiro.',
    'Se alcanzó el límite de {limit} endpoints. Elimina uno primero.',
  ],
  'refusal.too_short': ['Use at least {limit} characters.', 'Use pelo menos {limit} caracteres.', 'Usa al menos {limit} caracteres.'],
  'refusal.too_small': ['Must be at least {limit}.', 'Deve ser no mínimo {limit}.', 'Debe ser como mínimo {limit}.'],
  'refusal.unclear': [
    '“{detail}” is not the whole name of a known type. Tick a type, press Add, or clear the search.',
    '“{detail}” não é o nome completo de um tipo conhecido. Marque um tipo, clique em Adicionar ou limpe a busca.',
    '«{detail}» no es el nombre completo de un tipo conocido. Marca un tipo, pulsa Añadir o borra la búsqueda.',
  ],
  'refusal.key_too_large': [
    'This key is too large to be used. Use one of an ordinary size.',
    'Esta chave é grande demais. Use uma de tamanho comum.',
    'Esta clave es demasiado grande. Usa una de tamaño habitual.',
  ],

  'rule.autoDisable': ['Enter a whole number from 0 to 1,000,000,000.', 'Digite um número inteiro de 0 a 1.000.000.000.', 'Escribe un número entero de 0 a 1.000.000.000.'],
  'rule.batch.maxBytes': [
    'Enter a whole number from 1,024 to 4,194,304.',
    'Digite um número inteiro de 1.024 a 4.194.304.',
    'Escribe un número entero de 1024 a 4.194.304.',
  ],
  'rule.batch.maxEvents': ['Enter a whole number from 1 to 1,000.', 'Digite um número inteiro de 1 a 1.000.', 'Escribe un número entero de 1 a 1000.'],
  'rule.batch.maxWait': [
    'Enter a time from 0s to 5m, with its unit, such as 1s.',
    'Digite um tempo de 0s a 5m, com a unidade, como 1s.',
    'Escribe un tiempo de 0s a 5m, con su unidad, como 1s.',
  ],
  'rule.credentials': [
    'Fill in both parts, as plain text on one line.',
    'Preencha as duas partes, com texto simples em uma linha.',
    'Rellena las dos partes, con texto simple en una línea.',
  ],
  'rule.events': [
    'Use up to 200 whole names such as order.paid, or patterns such as order.*.',
    'Use até 200 nomes completos, como order.paid, ou padrões, como order.*.',
    'Usa hasta 200 nombres completos, como order.paid, o patrones, como order.*.',
  ],
  'rule.headers': [
    'A name has only letters, digits and - _ . and a value is plain text on one line.',
    'Um nome só tem letras, dígitos e - _ . e um valor é texto simples, em uma linha.',
    'Un nombre solo tiene letras, dígitos y - _ . y un valor es texto simple, en una línea.',
  ],
  'rule.maxConcurrency': ['Enter a whole number from 1 to 10,000.', 'Digite um número inteiro de 1 a 10.000.', 'Escribe un número entero de 1 a 10.000.'],
  'rule.oauth2.params': [
    'Write one name=value on each line, other than grant_type, scope, client_id and client_secret.',
    'Escreva um nome=valor por linha, exceto grant_type, scope, client_id e client_secret.',
    'Escribe un nombre=valor por línea, salvo grant_type, scope, client_id y client_secret.',
  ],
  'rule.oauth2.scopes': [
    'Use only unaccented letters, digits and punctuation.',
    'Use só letras sem acento, dígitos e pontuação.',
    'Usa solo letras sin acento, dígitos y signos de puntuación.',
  ],
  'rule.rateLimit': ['Enter a whole number from 1 to 1,000,000.', 'Digite um número inteiro de 1 a 1.000.000.', 'Escribe un número entero de 1 a 1.000.000.'],
  'rule.retry': [
    'Enter times from 10ms to 720h, each with its unit, such as 90s, 5m, 48h.',
    'Digite tempos de 10ms a 720h, cada um com a unidade, como 90s, 5m, 48h.',
    'Escribe tiempos de 10ms a 720h, cada uno con su unidad, como 90s, 5m, 48h.',
  ],
  'rule.secret': [
    'This is not a usable signing secret. Paste the whole one that your receiver has, or leave this empty.',
    'Este segredo de assinatura não pode ser usado. Cole inteiro o que seu receptor tem, ou deixe em branco.',
    'Este secreto de firma no se puede usar. Pega entero el que tiene tu receptor, o déjalo vacío.',
  ],
  'rule.timeout': [
    'Enter a time from 10ms to 5m, with its unit, such as 20s.',
    'Digite um tempo de 10ms a 5m, com a unidade, como 20s.',
    'Escribe un tiempo de 10ms a 5m, con su unidad, como 20s.',
  ],
  'rule.tls': [
    'Paste an authority, or a certificate with its key. If you need neither, remove TLS.',
    'Cole uma autoridade, ou um certificado com sua chave. Se não precisar de nenhum, remova o TLS.',
    'Pega una autoridad, o un certificado con su clave. Si no necesitas ninguno, quita TLS.',
  ],
  'rule.tls.ca': ['Must hold a certificate in PEM form.', 'Deve conter um certificado no formato PEM.', 'Debe contener un certificado en formato PEM.'],
  'rule.tls.key': [
    'Must be the unencrypted PEM key of the client certificate.',
    'Deve ser a chave PEM, sem senha, do certificado de cliente.',
    'Debe ser la clave PEM, sin cifrar, del certificado de cliente.',
  ],
  'rule.transform.contentType': ['Enter a media type, such as text/plain.', 'Digite um tipo de mídia, como text/plain.', 'Escribe un tipo de medio, como text/plain.'],
  'rule.externalId': plainText,
  'rule.filter': expression,
  'rule.oauth2.tokenURL': url,
  'rule.tenant': plainText,
  'rule.transform.body': expression,
  'rule.transform.headers': expression,
  'rule.url': url,

  'refusal.broker_url': [
    'This is not a valid URL for that broker: {detail}',
    'Esta URL não é válida para esse broker: {detail}',
    'Esta URL no es válida para ese bróker: {detail}',
  ],
  'save.403': ['You may not make this change.', 'Você não tem permissão para esta alteração.', 'No tienes permiso para hacer este cambio.'],
  'save.404': ['This endpoint has been deleted.', 'Este endpoint foi excluído.', 'Este endpoint se ha eliminado.'],
  'save.413': [
    'This is too much to save. Shorten the longest fields.',
    'É conteúdo demais para salvar. Encurte os campos maiores.',
    'Es demasiado para guardar. Acorta los campos más largos.',
  ],
  'save.429': [
    'There have been too many changes. Try again later.',
    'Houve alterações demais. Tente de novo mais tarde.',
    'Ha habido demasiados cambios. Inténtalo más tarde.',
  ],
  'save.unanswered': [
    'The save was not confirmed, so it may or may not have gone through. Save again to be sure.',
    'O salvamento não foi confirmado e pode ou não ter ocorrido. Salve de novo para ter certeza.',
    'El guardado no se confirmó, así que puede haberse hecho o no. Guarda de nuevo para asegurarte.',
  ],
} as const satisfies Messages;
