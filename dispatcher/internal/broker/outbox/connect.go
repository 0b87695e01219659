package outbox

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
)

// blank overrides each setting that pgx would take from the dispatcher's environment or files, and that
// newConfig does not replace afterwards. Those settings are for Entrega's own database.
const blank = `host=unset port=1 user=unset password=unset sslmode=disable sslrootcert='' sslcert='' sslkey='' sslcertmode=allow
	sslnegotiation=postgres target_session_attrs=any channel_binding=prefer require_auth='' connect_timeout=0
	min_protocol_version=3.0 max_protocol_version=3.0`

func newConfig(s *broker.Server) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(blank)
	if err != nil {
		return nil, egress.Error("connection failed: the dispatcher's own PGSERVICE cannot be read")
	}
	host, port, _ := net.SplitHostPort(s.HostPort) // These were joined when the URL was read.
	number, _ := strconv.ParseUint(port, 10, 16)
	config.Host, config.Port, config.Database, config.User, config.Password = host, uint16(number), s.Scope, s.Login.Name, s.Login.Secret
	config.RuntimeParams = map[string]string{"application_name": "entrega-outbox", "client_encoding": "UTF8"}
	config.KerberosSrvName, config.KerberosSpn = "", ""
	// The guard judges the address that the name has when it is dialled.
	config.LookupFunc = func(context.Context, string) ([]string, error) { return []string{host}, nil }
	config.DialFunc = func(ctx context.Context, _, _ string) (net.Conn, error) { return s.Sockets.Dial(ctx, s.HostPort) }
	// Statements without a name pass through any pooler.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec

	mode := s.SSLMode
	if mode == "" && s.HasCA {
		mode = "verify-full"
	}
	if mode == "" || mode == "prefer" {
		config.Fallbacks = []*pgconn.FallbackConfig{{Host: host, Port: config.Port}}
	}
	config.TLSConfig = tlsConfig(s, mode)
	return config, nil
}

// tlsConfig gives each sslmode the meaning that it has in libpq.
func tlsConfig(s *broker.Server, mode string) *tls.Config {
	if mode == "disable" {
		return nil
	}
	config := s.Sockets.TLSConfig(s.HostPort)
	config.InsecureSkipVerify = mode != "verify-full"
	if mode == "verify-ca" || mode == "require" && s.HasCA {
		config.VerifyConnection = func(state tls.ConnectionState) error {
			options := x509.VerifyOptions{Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
			for _, certificate := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(certificate)
			}
			if _, err := state.PeerCertificates[0].Verify(options); err != nil {
				return &tls.CertificateVerificationError{Err: err}
			}
			return nil
		}
	}
	return config
}

// classify goes by SQLSTATE, since the server's own message names the database and the table.
func classify(s *broker.Server, err error) error {
	refusal, answered := errors.AsType[*pgconn.PgError](err)
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	switch {
	case err != nil && !answered && s.SSLMode != "prefer" && strings.HasSuffix(err.Error(), "server refused TLS connection"):
		return egress.Error("TLS handshake failed: the server does not offer TLS")
	case !answered:
		return err
	case refusal.Code == "28P01":
		return broker.Refusef(broker.Credentials, "the password is wrong, or the user does not exist")
	case strings.HasPrefix(refusal.Code, "28"):
		return broker.Refusef(broker.Credentials, "%s", s.Quote(refusal.Message))
	case refusal.Code == "42501" && connecting:
		return broker.Refusef(broker.Credentials, "the user needs CONNECT on the database")
	case refusal.Code == "42501":
		return broker.Refusef(broker.Credentials, "permission denied; the user needs rights on the table, and on whatever its triggers and policies use")
	case refusal.Code == "3D000":
		return broker.Refusef(broker.Missing, "the database does not exist")
	case refusal.Code == "42P01" || refusal.Code == "3F000" || refusal.Code == "42703":
		return broker.Refusef(broker.Missing, "the table does not exist, is outside the user's search_path, or lacks a column; kubectl entrega outbox-schema prints it")
	case refusal.Code == "25006":
		return errReadOnly
	case strings.HasPrefix(refusal.Code, "57P"):
		return egress.Error("connection failed: the database is starting or stopping")
	default:
		return broker.Refusef(broker.Other, "SQLSTATE %s: %s", refusal.Code, s.Quote(refusal.Message))
	}
}

const errReadOnly = egress.Error("connection failed: the server is read-only, as a standby is")
