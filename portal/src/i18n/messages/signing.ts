import type { Messages } from '../message';

export const signingMessages = {
  'secret.hide': ['Hide', 'Ocultar', 'Ocultar'],
  'secret.managed': [
    'This secret is kept in Kubernetes, and cannot be shown here.',
    'Este segredo fica no Kubernetes e não pode ser exibido aqui.',
    'Este secreto se guarda en Kubernetes y no se puede mostrar aquí.',
  ],
  'secret.once': ['Copy it now. It is not shown again.', 'Copie agora. Ele não será exibido de novo.', 'Cópialo ahora. No se volverá a mostrar.'],
  'secret.overlap': ['Stop signing with the old one', 'Parar de assinar com o anterior', 'Dejar de firmar con el anterior'],
  'secret.overlap.0s': ['Now', 'Agora', 'Ahora'],
  'secret.overlap.1h': ['In 1 hour', 'Em 1 hora', 'En 1 hora'],
  'secret.overlap.24h': ['In 24 hours', 'Em 24 horas', 'En 24 horas'],
  'secret.overlap.hint': [
    'Until then, requests carry both signatures.',
    'Até lá, as requisições levam as duas assinaturas.',
    'Hasta entonces, las solicitudes llevan ambas firmas.',
  ],
  'secret.overlap.current': ['Stop signing with the current one', 'Parar de assinar com o atual', 'Dejar de firmar con el actual'],
  'secret.previous.open': ['The previous one also signs, with no end set.', 'O anterior também assina, sem prazo definido.', 'El anterior también firma, sin fecha de fin.'],
  'secret.previous.until': ['The previous one also signs until {time}.', 'O anterior também assina até {time}.', 'El anterior también firma hasta el {time}.'],
  'secret.running': ['The last rotation is still running', 'A última rotação ainda está em andamento', 'La última rotación sigue en curso'],
  'secret.running.text': [
    'Rotating again ends that at once. If your receiver still has the previous one, it will refuse every request.',
    'Rotacionar de novo encerra isso na hora. Se o seu receptor ainda usa o anterior, ele recusará todas as requisições.',
    'Rotar de nuevo lo termina al instante. Si tu receptor aún usa el anterior, rechazará todas las solicitudes.',
  ],
  'secret.publicKey': ['Public key', 'Chave pública', 'Clave pública'],
  'secret.publicKey.text': [
    'Your receiver verifies requests with this key. It need not be kept secret.',
    'Seu receptor verifica as requisições com esta chave. Ela não precisa ser secreta.',
    'Tu receptor verifica las solicitudes con esta clave. No hace falta mantenerla en secreto.',
  ],
  'secret.readOnly': ['Read-only access does not show the secret.', 'O acesso somente leitura não exibe o segredo.', 'El acceso de solo lectura no muestra el secreto.'],
  'secret.rotate': ['Rotate', 'Rotacionar', 'Rotar'],
  'secret.rotate.anyway': ['Rotate anyway', 'Rotacionar mesmo assim', 'Rotar de todos modos'],
  'secret.rotate.unanswered': [
    'No answer came, so the rotation may have happened. Trying again here finishes it, and does not rotate twice.',
    'Não houve resposta, então a rotação pode ter ocorrido. Tentar de novo aqui a conclui, sem rotacionar duas vezes.',
    'No llegó respuesta, así que la rotación puede haberse hecho. Reintentar aquí la completa, sin rotar dos veces.',
  ],
  'secret.rotate.text': [
    'A new one is generated. Give it to your receiver before the old one stops signing.',
    'Um novo será gerado. Configure-o no receptor antes que o anterior pare de assinar.',
    'Se generará uno nuevo. Configúralo en tu receptor antes de que el anterior deje de firmar.',
  ],
  'secret.rotate.title': ['Rotate the signing secret?', 'Rotacionar o segredo de assinatura?', '¿Rotar el secreto de firma?'],
  'secret.rotateKeys.title': ['Rotate the key pair?', 'Rotacionar o par de chaves?', '¿Rotar el par de claves?'],
  'secret.rotated': ['Secret rotated', 'Segredo rotacionado', 'Secreto rotado'],
  'secret.show': ['Show', 'Mostrar', 'Mostrar'],
  'secret.text': [
    'Your receiver uses it to check that a request is genuine. Keep it private.',
    'Seu receptor o usa para confirmar que a requisição é autêntica. Mantenha-o em sigilo.',
    'Tu receptor lo usa para comprobar que una solicitud es auténtica. No lo compartas.',
  ],
  'secret.title': ['Signing secret', 'Segredo de assinatura', 'Secreto de firma'],

  'verify.code': ['Verification code', 'Código de verificação', 'Código de verificación'],
  'verify.header': ['Signature to check', 'Assinatura a verificar', 'Firma que se verifica'],
  'verify.language': ['Programming language', 'Linguagem de programação', 'Lenguaje de programación'],
  'verify.several': [
    'Each request is signed in {headers}. Check one of them against the raw body, before you parse it.',
    'Cada requisição é assinada em {headers}. Verifique um deles com o corpo original, antes de interpretá-lo.',
    'Cada solicitud se firma en {headers}. Verifica uno de ellos con el cuerpo original, antes de interpretarlo.',
  ],
  'verify.text': [
    'Requests are signed as Standard Webhooks describes. Check the raw body, before you parse it.',
    'As requisições são assinadas conforme o Standard Webhooks. Verifique o corpo original, antes de interpretá-lo.',
    'Las solicitudes se firman según Standard Webhooks. Verifica el cuerpo original, antes de interpretarlo.',
  ],
  'verify.title': ['Verify requests', 'Verifique as requisições', 'Verifica las solicitudes'],
  'verify.unrotated': [
    'Only the newest secret makes this signature, so your receiver needs it as soon as you rotate.',
    'Só o segredo mais novo gera esta assinatura, então seu receptor precisa dele assim que você rotacionar.',
    'Solo el secreto más reciente genera esta firma, así que tu receptor lo necesita en cuanto rotes.',
  ],
  'verify.unsent': [
    'This signature covers {parts}, which no header holds. Check webhook-signature instead.',
    'Esta assinatura cobre {parts}, que nenhum cabeçalho traz. Verifique a webhook-signature.',
    'Esta firma cubre {parts}, que ninguna cabecera incluye. Verifica webhook-signature en su lugar.',
  ],
  'verify.untimed': [
    'This signature does not cover the time, so a recorded request could be replayed to you. webhook-signature does.',
    'Esta assinatura não cobre o horário, então uma requisição gravada poderia ser repetida para você. A webhook-signature cobre.',
    'Esta firma no cubre la hora, así que alguien podría repetirte una solicitud grabada. webhook-signature sí la cubre.',
  ],
} as const satisfies Messages;
