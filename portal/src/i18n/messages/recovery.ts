import type { Messages } from '../message';

export const recoveryMessages = {
  'reactivate.enable': ['Turn it back on', 'Reative o endpoint', 'Reactiva el endpoint'],
  'reactivate.enable.text': ['New events will be sent to it again.', 'Novos eventos voltarão a ser enviados a ele.', 'Se le volverán a enviar los eventos nuevos.'],
  'reactivate.enabled': ['It is on, and receives new events.', 'Ele está ativo e recebe novos eventos.', 'Está activo y recibe los eventos nuevos.'],
  'reactivate.open': ['Fix and turn back on', 'Corrigir e reativar', 'Corregir y reactivar'],
  'reactivate.resend': ['Resend what it missed', 'Reenvie o que ele perdeu', 'Reenvía lo que se perdió'],
  'reactivate.stillFailing': [
    'The receiver still fails. If you turn it on now, it may be disabled again.',
    'O receptor ainda falha. Se você reativar agora, ele pode ser desativado de novo.',
    'El receptor sigue fallando. Si lo reactivas ahora, puede volver a desactivarse.',
  ],
  'reactivate.test': ['Test the receiver', 'Teste o receptor', 'Prueba el receptor'],
  'reactivate.test.text': ['Check that it answers with a 2xx status.', 'Confira se ele responde com um status 2xx.', 'Comprueba que responde con un estado 2xx.'],
  'reactivate.title': ['Turn {name} back on', 'Reativar {name}', 'Reactivar {name}'],
  'reactivate.turnOn': ['Turn on', 'Reativar', 'Reactivar'],

  'recover.background': ['You can close this. Sending goes on.', 'Você pode fechar esta janela. O envio continua.', 'Puedes cerrar esta ventana. El envío continúa.'],
  'recover.disabledAgain': [
    'The endpoint was disabled again before everything was sent.',
    'O endpoint foi desativado de novo antes de tudo ser enviado.',
    'El endpoint volvió a desactivarse antes de enviarlo todo.',
  ],
  'recover.failing': [
    'The receiver is failing. See the endpoint’s deliveries for why.',
    'O receptor está falhando. Veja o motivo nas entregas do endpoint.',
    'El receptor está fallando. Consulta el motivo en las entregas del endpoint.',
  ],
  'recover.finished': [
    '{count} event was resent. | {count} events were resent.',
    '{count} evento foi reenviado. | {count} eventos foram reenviados.',
    'Se reenvió {count} evento. | Se reenviaron {count} eventos.',
  ],
  'recover.includeMissed': ['Include events that were never sent', 'Incluir eventos que nunca foram enviados', 'Incluir eventos que nunca se enviaron'],
  'recover.includeMissed.hint': [
    'Those from before the endpoint was created, or subscribed to them.',
    'Os de antes de o endpoint ser criado ou de se inscrever neles.',
    'Los de antes de que el endpoint se creara o se suscribiera a ellos.',
  ],
  'recover.missed': [
    '{count} event has not been received. | {count} events have not been received.',
    '{count} evento não foi recebido. | {count} eventos não foram recebidos.',
    'No se ha recibido {count} evento. | No se han recibido {count} eventos.',
  ],
  'recover.missedMore': [
    'At least {count} events have not been received.',
    'Pelo menos {count} eventos não foram recebidos.',
    'No se han recibido al menos {count} eventos.',
  ],
  'recover.none': ['There is nothing to resend.', 'Não há nada para reenviar.', 'No hay nada que reenviar.'],
  'recover.open': ['Resend failed events', 'Reenviar eventos com falha', 'Reenviar eventos fallidos'],
  'recover.outage': ['Since the latest outage began', 'Desde o início da última interrupção', 'Desde el inicio de la última interrupción'],
  'recover.paused': [
    'The endpoint is paused. They are sent when it is resumed.',
    'O endpoint está pausado. Eles serão enviados quando ele for retomado.',
    'El endpoint está en pausa. Se enviarán cuando se reanude.',
  ],
  'recover.progress': ['{done} of {total} sent', '{done} de {total} enviados', '{done} de {total} enviados'],
  'recover.progress.label': ['Resending', 'Reenviando', 'Reenviando'],
  'recover.queueing': ['Queueing: {count} so far', 'Enfileirando: {count} até agora', 'Poniendo en cola: {count} hasta ahora'],
  'recover.resend': [
    'Resend {count} event | Resend {count} events',
    'Reenviar {count} evento | Reenviar {count} eventos',
    'Reenviar {count} evento | Reenviar {count} eventos',
  ],
  'recover.resendAll': ['Resend all', 'Reenviar todos', 'Reenviar todos'],
} as const satisfies Messages;
