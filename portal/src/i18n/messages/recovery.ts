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
  'recover.abandoned': [
    'The rest was not resent, because so many have failed again. Fix the cause, and then resend.',
    'O restante não foi reenviado, porque muitos falharam de novo. Corrija a causa e reenvie.',
    'El resto no se reenvió, porque muchos han vuelto a fallar. Corrige la causa y reenvía.',
  ],
  'recover.disabledAgain': [
    'The endpoint has been disabled again.',
    'O endpoint foi desativado de novo.',
    'El endpoint ha vuelto a desactivarse.',
  ],
  'recover.includeMissed': ['Include events that were never sent', 'Incluir eventos que nunca foram enviados', 'Incluir eventos que nunca se enviaron'],
  'recover.includeMissed.hint': [
    'Those from before the endpoint was created or subscribed to them, and those that were dismissed.',
    'Os de antes de o endpoint ser criado ou de se inscrever neles, e os que foram dispensados.',
    'Los de antes de que el endpoint se creara o se suscribiera a ellos, y los que se descartaron.',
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
  'recover.progress.label': ['Resending', 'Reenviando', 'Reenviando'],
  'recover.queueing': ['Queueing: {count} so far', 'Enfileirando: {count} até agora', 'Poniendo en cola: {count} hasta ahora'],
  'recover.resend': [
    'Resend {count} event | Resend {count} events',
    'Reenviar {count} evento | Reenviar {count} eventos',
    'Reenviar {count} evento | Reenviar {count} eventos',
  ],
  'recover.resendAll': ['Resend all', 'Reenviar todos', 'Reenviar todos'],

  'activity.delivery.cancelled': ['Delivery cancelled', 'Entrega cancelada', 'Entrega cancelada'],
  'activity.delivery.retried': ['Delivery retried early', 'Nova tentativa de entrega antecipada', 'Reintento de entrega adelantado'],
  'activity.endpoint.dismissed': ['Missed events dismissed', 'Eventos perdidos dispensados', 'Eventos perdidos descartados'],
  'activity.endpoint.replayed': ['Events replayed', 'Eventos repetidos', 'Eventos repetidos'],
  'activity.endpoint.retried': ['Waiting deliveries retried early', 'Novas tentativas antecipadas', 'Reintentos adelantados'],

  'cancel.confirm': ['Stop sending it', 'Parar de enviar', 'Dejar de enviarla'],
  'cancel.open': ['Cancel delivery', 'Cancelar entrega', 'Cancelar entrega'],
  'cancel.text': [
    'No more attempts are made, though one that is under way may still arrive. It does not count as missed. You can resend it from this page.',
    'Não haverá novas tentativas, mas uma que esteja em andamento ainda pode chegar. Ela não conta como perdida. Você pode reenviá-la nesta página.',
    'No habrá más intentos, aunque uno en curso aún puede llegar. No cuenta como perdida. Puedes reenviarla desde esta página.',
  ],
  'cancel.title': ['Cancel this delivery?', 'Cancelar esta entrega?', '¿Cancelar esta entrega?'],
  'delivery.cancelled': ['Cancelled', 'Cancelada', 'Cancelada'],
  'delivery.error.cancelled': ['It was cancelled.', 'Ela foi cancelada.', 'Se canceló.'],
  'delivery.recovered': ['Failed, resolved', 'Falha resolvida', 'Fallo resuelto'],

  'missed.at': ['Published: {from}.', 'Publicação: {from}.', 'Publicación: {from}.'],
  'missed.between': ['Published: {from} to {to}.', 'Publicação: de {from} a {to}.', 'Publicación: de {from} a {to}.'],
  'missed.dismiss.text': [
    'Nothing is sent, and the reminder goes away until more events are missed. Each failed delivery can still be resent.',
    'Nada é enviado, e o aviso some até que outros eventos sejam perdidos. Cada entrega com falha ainda pode ser reenviada.',
    'No se envía nada, y el aviso desaparece hasta que se pierdan más eventos. Cada entrega fallida aún se puede reenviar.',
  ],
  'missed.dismiss.title': ['Dismiss the missed events?', 'Dispensar os eventos perdidos?', '¿Descartar los eventos perdidos?'],
  'missed.text': ['Nothing is tried again unless you resend.', 'Não haverá novas tentativas sem um reenvio.', 'No habrá más intentos sin un reenvío.'],
  'missed.unknown': [
    'Could not check whether this endpoint has missed events.',
    'Não foi possível verificar se este endpoint perdeu eventos.',
    'No se pudo comprobar si este endpoint ha perdido eventos.',
  ],

  'replay.count': [
    '{count} event will be sent. | {count} events will be sent.',
    '{count} evento será enviado. | {count} eventos serão enviados.',
    'Se enviará {count} evento. | Se enviarán {count} eventos.',
  ],
  'replay.countMore': ['At least {count} events will be sent.', 'Pelo menos {count} eventos serão enviados.', 'Se enviarán al menos {count} eventos.'],
  'replay.include': ['Include events that were received', 'Incluir eventos que foram recebidos', 'Incluir eventos que se recibieron'],
  'replay.include.hint': [
    'Replays the period, for a receiver that has lost its data.',
    'Repete o período, para um receptor que perdeu seus dados.',
    'Repite el periodo, para un receptor que ha perdido sus datos.',
  ],
  'replay.warning': [
    'The receiver gets again those that it already has, with the same event IDs.',
    'O receptor recebe de novo os que já tem, com os mesmos IDs de evento.',
    'El receptor vuelve a recibir los que ya tiene, con los mismos ID de evento.',
  ],

  'resend.recovered': [
    '{count} event has arrived since it failed, so the receiver will get it again. | {count} events have arrived since they failed, so the receiver will get them again.',
    '{count} evento chegou depois da falha, e o receptor vai recebê-lo de novo. | {count} eventos chegaram depois da falha, e o receptor vai recebê-los de novo.',
    '{count} evento llegó después del fallo, así que el receptor lo recibirá otra vez. | {count} eventos llegaron después del fallo, así que el receptor los recibirá otra vez.',
  ],
  'resend.resent': [
    'Resend of {count} delivery | Resend of {count} deliveries',
    'Reenvio de {count} entrega | Reenvio de {count} entregas',
    'Reenvío de {count} entrega | Reenvío de {count} entregas',
  ],

  'result.allArrived': [
    'The event arrived | All {count} events arrived',
    'O evento chegou | Todos os {count} eventos chegaram',
    'El evento llegó | Llegaron los {count} eventos',
  ],
  'result.arrived': ['{count} arrived', '{count} chegou | {count} chegaram', '{count} llegó | {count} llegaron'],
  'result.failed': ['{count} failed', '{count} falhou | {count} falharam', '{count} falló | {count} fallaron'],
  'result.incomplete': ['Not every event arrived', 'Nem todos os eventos chegaram', 'No llegaron todos los eventos'],
  'result.pending': ['{count} still waiting', '{count} aguardando', '{count} en espera'],
  'result.retrying': [
    'The receiver is failing, and will be tried again',
    'O receptor está falhando, e haverá novas tentativas',
    'El receptor está fallando, y habrá más intentos',
  ],
  'result.sending': ['Sending', 'Enviando', 'Enviando'],
  'result.someFailed': [
    '{count} event did not arrive | {count} events did not arrive',
    '{count} evento não chegou | {count} eventos não chegaram',
    '{count} evento no llegó | {count} eventos no llegaron',
  ],
  'result.why': ['The list of deliveries shows why.', 'A lista de entregas mostra o motivo.', 'La lista de entregas muestra el motivo.'],

  'retry.now': ['Retry now', 'Tentar agora', 'Reintentar ahora'],
  'slowed.due': [
    'Next attempt as soon as a delivery is due',
    'Próxima tentativa assim que for a vez de uma entrega',
    'Próximo intento en cuanto le toque a una entrega',
  ],
  'waiting.asked': [
    'They are being tried now. One that fails waits for its next retry, if it has one left.',
    'Elas estão sendo tentadas agora. A que falhar aguarda a próxima tentativa, se ainda tiver alguma.',
    'Se están intentando ahora. La que falle esperará su próximo reintento, si le queda alguno.',
  ],
  'waiting.sendNow': ['Send it now | Send them now', 'Enviar agora', 'Enviar ahora'],
  'waiting.text': [
    'A delivery that waits for a retry needs no resending, but its retry may be hours away.',
    'Uma entrega que aguarda nova tentativa não precisa de reenvio, mas a tentativa pode levar horas.',
    'Una entrega que espera un reintento no necesita reenvío, pero el reintento puede tardar horas.',
  ],
  'waiting.title': [
    '{count} delivery is waiting. | {count} deliveries are waiting.',
    '{count} entrega aguarda. | {count} entregas aguardam.',
    'Hay {count} entrega en espera. | Hay {count} entregas en espera.',
  ],
} as const satisfies Messages;
