package egress

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
	"syscall"
	"unicode"

	"golang.org/x/net/http2"
)

// Error is an error whose text is fit for an attempt's record.
type Error string

func (e Error) Error() string { return string(e) }

const (
	unexplained = "connection failed: it was lost, or the response was not valid HTTP"
	streamReset = "connection failed: the receiver reset the HTTP/2 stream with "
)

// Describe words a transport error afresh, because its own text may quote the URL, or a malformed
// response that echoes it. The first word gives the kind.
func Describe(err error) string { return DescribeOr(err, unexplained) }

// DescribeOr is Describe with other words for an error of no known kind.
func DescribeOr(err error, otherwise string) string {
	if f, ok := errors.AsType[Error](err); ok {
		return string(f)
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		if dns.IsNotFound {
			return "DNS lookup of " + dns.Name + " failed: no such host"
		}
		return "DNS lookup of " + dns.Name + " failed: the name server gave no usable answer"
	}
	// In TLS 1.3 a server's verdict on the client's certificate arrives after the handshake.
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return "TLS refused by the receiver: " + strings.TrimPrefix(op.Err.Error(), "tls: ")
	}
	if invalid, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return handshakeFailure(invalid).Error()
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return "connection failed: " + errno.Error()
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return "connection closed before the response ended"
	}
	if stream := (http2.StreamError{}); errors.As(err, &stream) {
		return streamReset + stream.Code.String()
	}
	return otherwise
}

func handshakeFailure(err error) error {
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return Error("TLS handshake failed: the receiver does not speak TLS on this port")
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	// The text may quote the names on a certificate. A control character there would keep kubectl from printing the endpoint's status.
	return Error("TLS handshake failed: " + strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return unicode.ReplacementChar
		}
		return r
	}, strings.TrimPrefix(err.Error(), "tls: ")))
}
