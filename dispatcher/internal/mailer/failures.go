package mailer

import "github.com/entrega-dev/entrega/internal/endpoint/diagnosis"

// failures words each kind of failed attempt as the portal does, so that a customer reads the same in both.
var failures = map[diagnosis.Code]struct{ cause, step phrase }{
	"dns": {
		phrase{"The host name does not resolve", "O nome do host não é resolvido", "El nombre del host no se resuelve"},
		phrase{
			"Check the URL and the name’s DNS record.",
			"Verifique a URL e o registro DNS do nome.",
			"Revisa la URL y el registro DNS del nombre.",
		},
	},
	"tls": {
		phrase{"The TLS handshake fails", "A negociação TLS falha", "La negociación TLS falla"},
		phrase{
			"Check the receiver’s certificate. A private authority or a client certificate goes in the endpoint’s credentials.",
			"Verifique o certificado do receptor. Uma autoridade privada ou um certificado de cliente vai nas credenciais do endpoint.",
			"Revisa el certificado del receptor. Una autoridad privada o un certificado de cliente van en las credenciales del endpoint.",
		},
	},
	"timeout": {
		phrase{"No answer comes in time", "A resposta não chega a tempo", "La respuesta no llega a tiempo"},
		phrase{
			"Have the receiver answer before it does the work.",
			"Faça o receptor responder antes de processar o evento.",
			"Haz que el receptor responda antes de procesar el evento.",
		},
	},
	"connection": {
		phrase{"The connection fails", "A conexão falha", "La conexión falla"},
		phrase{
			"Check that the receiver is up and that no firewall is in the way.",
			"Verifique se o receptor está no ar e se nenhum firewall o bloqueia.",
			"Comprueba que el receptor esté activo y que ningún firewall lo bloquee.",
		},
	},
	"egress_refused": {
		phrase{
			"Requests to this address are not allowed",
			"Requisições para este endereço não são permitidas",
			"No se permiten solicitudes a esta dirección",
		},
		phrase{"Use a public https URL.", "Use uma URL https pública.", "Usa una URL https pública."},
	},
	"oauth2": {
		phrase{"No OAuth 2.0 token can be fetched", "Não é possível obter um token OAuth 2.0", "No se puede obtener un token de OAuth 2.0"},
		phrase{
			"Check the token URL, and the client’s ID and secret.",
			"Verifique a URL do token, o ID e o segredo do cliente.",
			"Revisa la URL del token, el ID y el secreto del cliente.",
		},
	},
	"broker_login": {
		phrase{"The broker refuses the credentials", "O broker recusa as credenciais", "El bróker rechaza las credenciales"},
		phrase{"Check them, and that they may write there.", "Verifique-as, e se elas podem gravar ali.", "Revísalas, y que puedan escribir ahí."},
	},
	"broker_not_found": {
		phrase{"The broker has no such destination", "O broker não tem esse destino", "El bróker no tiene ese destino"},
		phrase{
			"Create the topic, stream, binding, queue or bucket, or correct the URL.",
			"Crie o tópico, stream, binding, fila ou bucket, ou corrija a URL.",
			"Crea el tema, stream, binding, cola o bucket, o corrige la URL.",
		},
	},
	"broker_refused": {
		phrase{"The broker does not take the message", "O broker não aceita a mensagem", "El bróker no acepta el mensaje"},
		phrase{
			"Its error should say why. Check its health and its limits.",
			"O erro deve dizer o motivo. Verifique a saúde e os limites dele.",
			"Su error debería decir por qué. Revisa su estado y sus límites.",
		},
	},
	"redirect": {
		phrase{"The receiver redirects", "O receptor redireciona", "El receptor redirige"},
		phrase{
			"Redirects are never followed. Set the URL to the final address.",
			"Redirecionamentos nunca são seguidos. Use o endereço final como URL.",
			"Las redirecciones nunca se siguen. Usa la dirección final como URL.",
		},
	},
	"unauthorized": {
		phrase{"The receiver refuses the request", "O receptor recusa a requisição", "El receptor no autoriza la solicitud"},
		phrase{
			"Check its copy of the signing secret, and any credentials.",
			"Verifique a cópia dele do segredo de assinatura e as credenciais.",
			"Revisa su copia del secreto de firma y las credenciales.",
		},
	},
	"forbidden": {
		phrase{"The receiver forbids the request", "O receptor proíbe a requisição", "El receptor prohíbe la solicitud"},
		phrase{
			"Check its copy of the signing secret, any credentials and its firewall.",
			"Verifique a cópia dele do segredo de assinatura, as credenciais e o firewall.",
			"Revisa su copia del secreto de firma, las credenciales y su firewall.",
		},
	},
	"not_found": {
		phrase{"The receiver does not know the path", "O receptor não conhece o caminho", "El receptor no conoce la ruta"},
		phrase{"Check the URL.", "Verifique a URL.", "Revisa la URL."},
	},
	"gone": {
		phrase{
			"The receiver says that this URL is gone",
			"O receptor diz que esta URL não existe mais",
			"El receptor dice que esta URL ya no existe",
		},
		phrase{"Change the URL, or delete the endpoint.", "Altere a URL ou exclua o endpoint.", "Cambia la URL o elimina el endpoint."},
	},
	"rate_limited": {
		phrase{"The receiver asks for fewer requests", "O receptor pede menos requisições", "El receptor pide menos solicitudes"},
		phrase{
			"Set a rate limit in the endpoint’s advanced settings.",
			"Defina um limite de requisições nas configurações avançadas do endpoint.",
			"Define un límite de solicitudes en los ajustes avanzados del endpoint.",
		},
	},
	"rejected": {
		phrase{"The receiver rejects the request", "O receptor rejeita a requisição", "El receptor rechaza la solicitud"},
		phrase{
			"Its answer should say why. Open a failed delivery to read it.",
			"A resposta dele deve dizer o motivo. Abra uma entrega com falha para lê-la.",
			"Su respuesta debería decir por qué. Abre una entrega fallida para leerla.",
		},
	},
	"receiver_error": {
		phrase{"The receiver has an error of its own", "O receptor tem um erro interno", "El receptor tiene un error interno"},
		phrase{"Look in its logs.", "Consulte os logs dele.", "Revisa sus registros."},
	},
	"unknown": {
		phrase{"Requests fail", "As requisições falham", "Las solicitudes fallan"},
		phrase{"Open a failed delivery to see why.", "Abra uma entrega com falha para ver o motivo.", "Abre una entrega fallida para ver por qué."},
	},
}
