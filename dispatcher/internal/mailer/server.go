package mailer

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	gomail "github.com/wneessen/go-mail"
)

// Server is an SMTP server that relays mail.
type Server struct {
	// Timeout bounds connecting, and then each message.
	Timeout time.Duration
	// Roots is nil for the system's authorities.
	Roots *x509.CertPool
	Dial  func(ctx context.Context, network, address string) (net.Conn, error)

	host, port     string
	user, password string
	implicitTLS    bool
	startTLS       gomail.TLSPolicy
}

// ParseServer reads smtp://user:password@host:port or its like with smtps. No error quotes the URL.
func ParseServer(text string) (*Server, error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(text), "://")
	s := &Server{Timeout: 30 * time.Second, Dial: (&net.Dialer{}).DialContext}
	switch strings.ToLower(scheme) {
	case "smtp":
		s.port = "587"
	case "smtps":
		s.port, s.implicitTLS = "465", true
	default:
		return nil, errors.New("must begin with smtp:// or smtps://, as in smtp://user:password@mail.example.com:587")
	}
	// Passwords are often pasted unescaped, so all that precedes the last @ is the login, whatever it holds.
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		if err := s.setLogin(rest[:at]); err != nil {
			return nil, err
		}
		rest = rest[at+1:]
	}
	u, err := url.Parse("//" + rest)
	if err != nil || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" || u.Fragment != "" {
		return nil, errors.New("must end with a host and perhaps a port, as in smtp://mail.example.com:587")
	}
	s.host = strings.ToLower(u.Hostname())
	if u.Port() != "" {
		s.port = u.Port()
	}
	if port, err := strconv.ParseUint(s.port, 10, 16); err != nil || port == 0 {
		return nil, errors.New("its port must be from 1 to 65535")
	}
	if err := s.setStartTLS(u.RawQuery); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Server) setLogin(login string) error {
	user, password, _ := strings.Cut(login, ":")
	var userErr, passwordErr error
	s.user, userErr = url.PathUnescape(user)
	s.password, passwordErr = url.PathUnescape(password)
	switch {
	case userErr != nil || passwordErr != nil:
		return errors.New("a % in its user or password must be written %25")
	case s.user == "" || s.password == "":
		return errors.New("needs both a user and a password before the @, or neither")
	}
	return nil
}

func (s *Server) setStartTLS(query string) error {
	mustEncrypt := s.password != "" && !s.isLoopback()
	switch {
	case query != "" && s.implicitTLS:
		return errors.New("smtps:// takes no options")
	case query == "starttls=required", query == "" && mustEncrypt:
		s.startTLS = gomail.TLSMandatory
	case query == "":
		s.startTLS = gomail.TLSOpportunistic
	case query != "starttls=off":
		return errors.New("its only options are ?starttls=required and ?starttls=off")
	case mustEncrypt:
		return errors.New("?starttls=off would send the password in clear to another machine")
	default:
		s.startTLS = gomail.NoTLS
	}
	return nil
}

func (s *Server) isLoopback() bool {
	address, err := netip.ParseAddr(s.host)
	return s.host == "localhost" || err == nil && address.IsLoopback()
}

// String returns the host and port, and never the login.
func (s *Server) String() string { return net.JoinHostPort(s.host, s.port) }

// connect returns a session that is ready for a message. The session is cut off when ctx ends.
func (s *Server) connect(ctx context.Context) (*session, error) {
	// The library neither watches a context once it has dialled, nor closes a connection whose login has failed.
	ctx, hangUp := context.WithCancel(ctx)
	config := &tls.Config{ServerName: s.host, RootCAs: s.Roots, MinVersion: tls.VersionTLS12}
	dial := func(dialing context.Context, network, _ string) (net.Conn, error) {
		conn, err := s.Dial(dialing, network, s.String())
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { conn.Close() })
		if s.implicitTLS {
			return tls.Client(conn, config), nil
		}
		return conn, nil
	}
	options := []gomail.Option{
		gomail.WithDialContextFunc(dial), gomail.WithTimeout(s.Timeout), gomail.WithTLSConfig(config), gomail.WithTLSPolicy(s.startTLS),
		// Every address is ASCII, and a message that asks for SMTPUTF8 can bounce at a later server.
		gomail.WithoutSMTPUTF8(),
	}
	if s.implicitTLS {
		options = append(options, gomail.WithSSL())
	}
	if s.password != "" {
		mechanisms := []gomail.SMTPAuthType{gomail.SMTPAuthPlain, gomail.SMTPAuthLogin}
		if s.isLoopback() {
			mechanisms = []gomail.SMTPAuthType{gomail.SMTPAuthPlainNoEnc, gomail.SMTPAuthLoginNoEnc}
		}
		options = append(options, gomail.WithOpportunisticSMTPAuth(mechanisms...), gomail.WithUsername(s.user), gomail.WithPassword(s.password))
	}
	opened := &session{hangUp: hangUp, timeout: s.Timeout}
	client, err := gomail.NewClient(s.host, options...)
	if err == nil {
		opened.client, err = client.DialToSMTPClientWithContext(ctx)
	}
	if err != nil {
		hangUp()
		return nil, fmt.Errorf("connecting to %s: %s", s, s.hidePassword(err.Error()))
	}
	return opened, nil
}

// hidePassword covers a server that repeats what it was sent.
func (s *Server) hidePassword(text string) string {
	if s.password == "" {
		return text
	}
	encode := func(plain string) string { return base64.StdEncoding.EncodeToString([]byte(plain)) }
	for _, form := range [...]string{encode("\x00" + s.user + "\x00" + s.password), encode(s.password), s.password} {
		text = strings.ReplaceAll(text, form, "[hidden]")
	}
	return text
}
