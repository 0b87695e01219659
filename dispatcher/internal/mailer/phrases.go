package mailer

import (
	"fmt"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// phrase is a format in English, Portuguese and Spanish.
type phrase [3]string

// in fills a phrase in. A tenant without a language gets English.
func (p phrase) in(language webhook.Language, values ...any) string {
	format := p[0]
	switch language {
	case webhook.Portuguese:
		format = p[1]
	case webhook.Spanish:
		format = p[2]
	}
	return fmt.Sprintf(format, values...)
}

var (
	// The curved quotes make the whole subject an encoded word, so a name that looks like one is not decoded.
	subjectOfOne  = phrase{"The webhook endpoint “%s” %s", "O endpoint de webhook “%s” %s", "El endpoint de webhook “%s” %s"}
	subjectOfMany = phrase{"Your webhook endpoints (%s)", "Seus endpoints de webhook (%s)", "Tus endpoints de webhook (%s)"}

	opening = phrase{
		"There is news about the webhook endpoints of “%s”.",
		"Há novidades sobre os endpoints de webhook de “%s”.",
		"Hay novedades sobre los endpoints de webhook de “%s”.",
	}
	heading = phrase{"“%s” %s.", "“%s” %s.", "“%s” %s."}
	fact    = phrase{"  %s: %v", "  %s: %v", "  %s: %v"}
	flapped = phrase{
		"  Its state changed %d times. The latest change of each kind is shown.",
		"  O estado mudou %d vezes. É exibida a última mudança de cada tipo.",
		"  Su estado cambió %d veces. Se muestra el último cambio de cada tipo.",
	}
	causeNow    = phrase{"  Cause: %s", "  Causa: %s", "  Causa: %s"}
	causeBefore = phrase{"  Cause of the outage: %s", "  Causa da interrupção: %s", "  Causa de la interrupción: %s"}
	nextStep    = phrase{"  Next step: %s", "  Próximo passo: %s", "  Siguiente paso: %s"}
	notListed   = phrase{"Other endpoints, not listed here:", "Outros endpoints, não listados aqui:", "Otros endpoints, que no se listan aquí:"}
	manage      = phrase{"Manage your endpoints:\n%s", "Gerencie seus endpoints:\n%s", "Gestiona tus endpoints:\n%s"}
	closing     = phrase{
		"You get this message as a contact for these webhooks, at most once in %d minutes.",
		"Você recebe esta mensagem por ser um contato destes webhooks, no máximo uma vez a cada %d minutos.",
		"Recibes este mensaje por ser un contacto de estos webhooks, como máximo una vez cada %d minutos.",
	}

	byHand     = phrase{"It was turned off by hand.", "Ele foi desativado manualmente.", "Se desactivó manualmente."}
	reactivate = phrase{
		"To get events again, turn it back on and resend what it missed.",
		"Para voltar a receber eventos, reative-o e reenvie o que ele perdeu.",
		"Para volver a recibir eventos, reactívalo y reenvía lo que se perdió.",
	}
	thenTest       = phrase{"Then send a test.", "Depois, envie um teste.", "Después, envía una prueba."}
	thenReactivate = phrase{
		"Then turn it back on and resend what it missed. It gets no events until then.",
		"Depois, reative o endpoint e reenvie o que ele perdeu. Até lá, ele não recebe eventos.",
		"Después, reactiva el endpoint y reenvía lo que se perdió. Hasta entonces no recibe eventos.",
	}
	resendMissed = phrase{
		"See whether it missed any events, and resend them.",
		"Veja se ele perdeu algum evento e reenvie-o.",
		"Comprueba si se perdió algún evento y reenvíalo.",
	}
)

// states words the state that each operational event leads to: in a sentence, as a label, and before its cause.
var states = map[string]struct{ is, label, cause phrase }{
	webhook.FieldDegraded: {
		phrase{"keeps failing", "continua falhando", "sigue fallando"}, phrase{"degraded", "degradado", "degradado"}, causeNow,
	},
	webhook.FieldDisabled: {
		phrase{"was disabled", "foi desativado", "se ha desactivado"}, phrase{"disabled", "desativado", "desactivado"}, causeNow,
	},
	webhook.FieldReactivated: {
		phrase{"was turned back on", "foi reativado", "se ha reactivado"}, phrase{"turned back on", "reativado", "reactivado"}, causeBefore,
	},
	webhook.FieldHealthy: {
		phrase{"is healthy again", "está saudável de novo", "vuelve a estar operativo"},
		phrase{"healthy again", "saudável de novo", "operativo de nuevo"}, causeBefore,
	},
}
