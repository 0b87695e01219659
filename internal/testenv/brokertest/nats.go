package brokertest

import (
	"context"
	"crypto/tls"
	"errors"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

type nats struct {
	*Server
	server *server.Server
	// configure may be nil.
	configure func(*server.Options)
}

func (n *nats) start(context.Context) error {
	port, err := strconv.Atoi(portOf(n.Address))
	if err != nil {
		return err
	}
	options := &server.Options{
		Host: "127.0.0.1", Port: port, JetStream: true, StoreDir: n.dir, Username: n.Login.Name, Password: n.Login.Secret,
		TLSConfig: n.opts.TLS, TLSTimeout: 30, AuthTimeout: 30, MaxPayload: 2 << 20, NoLog: true, NoSigs: true,
	}
	if n.configure != nil {
		n.configure(options)
	}
	if n.server, err = server.NewServer(options); err != nil {
		return err
	}
	if n.server.Start(); !n.server.ReadyForConnections(time.Minute) {
		return errors.New("nats-server is not ready")
	}
	return nil
}

func (n *nats) stop() error {
	if n.server != nil {
		n.server.Shutdown()
		n.server.WaitForShutdown()
	}
	return nil
}

// ConfigureNATS restarts a NATS server with other options.
func (s *Server) ConfigureNATS(ctx context.Context, configure func(*server.Options)) error {
	s.driver.(*nats).configure = configure
	return errors.Join(s.Stop(), s.Start(ctx))
}

// JetStream gives use a client of a NATS server, which is closed afterwards.
func (s *Server) JetStream(ctx context.Context, use func(context.Context, jetstream.JetStream) error) error {
	return s.driver.(*nats).with(ctx, use)
}

func (n *nats) with(ctx context.Context, use func(context.Context, jetstream.JetStream) error) error {
	options := []natsgo.Option{natsgo.UserInfo(n.Login.Name, n.Login.Secret), natsgo.NoReconnect(), natsgo.Timeout(30 * time.Second)}
	if n.opts.TLS != nil {
		options = append(options, natsgo.Secure(&tls.Config{RootCAs: n.opts.TLS.RootCAs, MinVersion: tls.VersionTLS12}))
	}
	conn, err := natsgo.Connect("nats://"+n.Address, options...)
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	// A request would otherwise wait out its time when the server stops.
	conn.SetClosedHandler(func(*natsgo.Conn) { cancel() })
	return use(ctx, js)
}

func (n *nats) create(ctx context.Context, name string) error {
	return n.with(ctx, func(ctx context.Context, js jetstream.JetStream) error {
		_, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: name, Subjects: []string{name}})
		return err
	})
}

func (n *nats) put(ctx context.Context, subject string, messages []Message) error {
	return n.with(ctx, func(ctx context.Context, js jetstream.JetStream) error {
		for _, m := range messages {
			message := &natsgo.Msg{Subject: subject, Data: []byte(m.Body), Header: natsgo.Header{}}
			for name, value := range m.Headers {
				message.Header.Set(name, value)
			}
			if _, err := js.PublishMsg(ctx, message, jetstream.WithMsgID(m.ID)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (n *nats) take(ctx context.Context, name string) (messages []Message, err error) {
	err = n.with(ctx, func(ctx context.Context, js jetstream.JetStream) error {
		stream, err := js.Stream(ctx, name)
		for sequence := uint64(1); err == nil && sequence <= stream.CachedInfo().State.LastSeq; sequence++ {
			var stored *jetstream.RawStreamMsg
			if stored, err = stream.GetMsg(ctx, sequence); err == nil {
				m := Message{ID: stored.Header.Get(jetstream.MsgIDHeader), Body: string(stored.Data), Headers: map[string]string{}}
				for name := range stored.Header {
					m.Headers[name] = stored.Header.Get(name)
				}
				messages = append(messages, m)
			}
		}
		return err
	})
	return messages, err
}
