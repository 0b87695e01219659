package kafka

import (
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

var (
	errHungUp      = broker.Refusef(broker.Credentials, "it hung up during the login")
	errNoMechanism = broker.Refusef(broker.Credentials, "it takes none of SCRAM-SHA-512, SCRAM-SHA-256 and PLAIN")
)

// passwordMechanisms has PLAIN last, since that one sends the password itself.
func passwordMechanisms(login endpoint.Login) []sasl.Mechanism {
	auth := scram.Auth{User: login.Name, Pass: login.Secret}
	return []sasl.Mechanism{auth.AsSha512Mechanism(), auth.AsSha256Mechanism(), plain.Auth{User: login.Name, Pass: login.Secret}.AsMechanism()}
}

// isLoginRefusal is true if another mechanism may work. A broker may enable one that does not know the user.
func isLoginRefusal(err error) bool {
	return errors.Is(err, kerr.UnsupportedSaslMechanism) || errors.Is(err, kerr.SaslAuthenticationFailed) || errors.Is(err, errHungUp)
}

// loginWatch notices a server that answers a wrong password only by hanging up.
type loginWatch struct{ hungUp atomic.Bool }

func (w *loginWatch) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, err error) {
	if key == kmsg.SASLAuthenticate.Int16() && errors.Is(err, io.EOF) {
		w.hungUp.Store(true)
	}
}
