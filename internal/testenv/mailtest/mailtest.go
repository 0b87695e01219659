// Package mailtest runs an SMTP server on loopback, and keeps what it is sent.
package mailtest

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/mail"
	"slices"
	"strings"
	"sync"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
	"k8s.io/client-go/util/cert"
)

// RemoteName is on the server's certificate, beside its address. It stands for another machine, and never resolves.
const RemoteName = "mail.example.test"

// Options configure a Server. The zero value takes mail from anybody, in clear.
type Options struct {
	// Address is a free loopback port by default.
	Address               string
	StartTLS, ImplicitTLS bool
	// Password, if set, must be given with User, in clear or not.
	User, Password string
}

// Message is a mail that the server has accepted.
type Message struct {
	From string
	To   []string
	// Subject and Body are decoded.
	Subject, Body string
	Header        mail.Header
	Encrypted     bool
}

// Command is a step of a transaction at which a test may interfere.
type Command string

// The argument of Mail and Rcpt is the address, and that of Data the first recipient.
const (
	Mail Command = "MAIL"
	Rcpt Command = "RCPT"
	Data Command = "DATA"
)

// Server is safe for concurrent use.
type Server struct {
	Address string
	// Roots trusts the server's certificate.
	Roots *x509.CertPool

	opts     Options
	server   *smtp.Server
	listener net.Listener

	mu       sync.Mutex
	messages []Message
	logins   int
	answer   func(Command, string) error
}

// Start returns a server that listens.
func Start(opts Options) (*Server, error) {
	s := &Server{opts: opts, Roots: x509.NewCertPool()}
	s.server = smtp.NewServer(smtp.BackendFunc(func(c *smtp.Conn) (smtp.Session, error) { return &session{server: s, conn: c}, nil }))
	s.server.AllowInsecureAuth, s.server.ErrorLog = true, log.New(io.Discard, "", 0)
	if opts.StartTLS || opts.ImplicitTLS {
		chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{RemoteName})
		if err != nil {
			return nil, err
		}
		pair, err := tls.X509KeyPair(chain, key)
		if err != nil {
			return nil, err
		}
		s.Roots.AppendCertsFromPEM(chain)
		s.server.TLSConfig = &tls.Config{Certificates: []tls.Certificate{pair}}
	}
	var err error
	if s.listener, err = net.Listen("tcp", cmp.Or(opts.Address, "127.0.0.1:0")); err != nil {
		return nil, err
	}
	s.Address = s.listener.Addr().String()
	if opts.ImplicitTLS {
		s.listener = tls.NewListener(s.listener, s.server.TLSConfig)
	}
	go func() { _ = s.server.Serve(s.listener) }() // It ends with Close.
	return s, nil
}

// Close ends every connection.
func (s *Server) Close() {
	_ = s.server.Close()
	_ = s.listener.Close() // Serve may not have begun.
}

// Messages returns those accepted so far.
func (s *Server) Messages() []Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.messages)
}

// Logins counts the passwords that the server has been sent, right or wrong.
func (s *Server) Logins() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logins
}

// Answer lets a function refuse commands, or hang. With nil the server accepts them all.
func (s *Server) Answer(answer func(command Command, argument string) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answer = answer
}

// Refusal is a reply for Answer's function to give. The text may begin with an enhanced status code.
func Refusal(code int, text string) error {
	return &smtp.SMTPError{Code: code, EnhancedCode: smtp.NoEnhancedCode, Message: text}
}

func (s *Server) ask(command Command, argument string) error {
	s.mu.Lock()
	answer := s.answer
	s.mu.Unlock()
	if answer == nil {
		return nil
	}
	return answer(command, argument)
}

type session struct {
	server   *Server
	conn     *smtp.Conn
	loggedIn bool
	message  Message
}

func (*session) AuthMechanisms() []string { return []string{sasl.Plain} }

func (s *session) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		s.server.mu.Lock()
		defer s.server.mu.Unlock()
		s.server.logins++
		s.loggedIn = user == s.server.opts.User && password == s.server.opts.Password
		if !s.loggedIn {
			// A careless server repeats what it was sent.
			return Refusal(535, "5.7.8 wrong password "+password)
		}
		return nil
	}), nil
}

func (s *session) Mail(from string, _ *smtp.MailOptions) error {
	if s.server.opts.Password != "" && !s.loggedIn {
		return Refusal(530, "5.7.0 log in first")
	}
	s.message = Message{From: from}
	_, s.message.Encrypted = s.conn.TLSConnectionState()
	return s.server.ask(Mail, from)
}

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	if err := s.server.ask(Rcpt, to); err != nil {
		return err
	}
	s.message.To = append(s.message.To, to)
	return nil
}

func (s *session) Data(data io.Reader) error {
	m := s.message
	raw, err := io.ReadAll(data)
	if err == nil {
		err = m.decode(raw)
	}
	if err == nil {
		err = s.server.ask(Data, m.To[0])
	}
	if err != nil {
		return err
	}
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	s.server.messages = append(s.server.messages, m)
	return nil
}

func (m *Message) decode(raw []byte) error {
	parsed, err := mail.ReadMessage(bytes.NewReader(raw))
	if err != nil {
		return err
	}
	body, err := io.ReadAll(quotedprintable.NewReader(parsed.Body))
	if err != nil {
		return err
	}
	m.Header, m.Body = parsed.Header, strings.ReplaceAll(string(body), "\r\n", "\n")
	m.Subject, err = new(mime.WordDecoder).DecodeHeader(parsed.Header.Get("Subject"))
	return err
}

func (*session) Reset() {}

func (*session) Logout() error { return nil }
