// Package awsapi makes signed requests to SQS and S3. It uses the SDK's signer alone, so nothing looks for
// credentials or metadata, retries, or follows a redirect.
package awsapi

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/smithy-go/encoding/httpbinding"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
	"github.com/entrega-dev/entrega/internal/version"
)

const (
	maxConnections = 24
	// SmallReply is the limit of a reply that holds no message.
	SmallReply = 16 << 10
)

// Client is safe for concurrent use.
type Client struct {
	server    *broker.Server
	transport *http.Transport
	signer    *v4.Signer
}

// New makes no request.
func New(s *broker.Server) *Client {
	dial := func(ctx context.Context, _, address string) (net.Conn, error) {
		// net/http detaches a dial from its request's deadline.
		ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		return s.Dial(ctx, address)
	}
	return &Client{
		server: s, signer: v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true }),
		transport: &http.Transport{
			DialContext: dial, DialTLSContext: dial, MaxConnsPerHost: maxConnections, MaxIdleConnsPerHost: maxConnections,
			IdleConnTimeout: 15 * time.Second, DisableCompression: true, MaxResponseHeaderBytes: 64 << 10,
		},
	}
}

// Close closes the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// URL returns that of a path on the server.
func (c *Client) URL(path string) *url.URL {
	u := &url.URL{Scheme: "http", Host: c.server.Host, Path: path, RawPath: httpbinding.EscapePath(path, false)}
	if c.server.TLS {
		u.Scheme = "https"
	}
	return u
}

// Do returns the headers of a 200 reply, and up to limit bytes of its body.
func (c *Client) Do(ctx context.Context, method, path string, header http.Header, body []byte, limit int) (http.Header, []byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.URL(path).String(), bytes.NewReader(body))
	if err != nil {
		return nil, nil, err
	}
	sum := sha256.Sum256(body)
	digest, s := hex.EncodeToString(sum[:]), c.server
	req.Header = header
	req.Header.Set("X-Amz-Content-Sha256", digest)
	req.Header.Set("User-Agent", "Entrega/"+version.String())
	key := aws.Credentials{AccessKeyID: s.Login.Name, SecretAccessKey: s.Login.Secret}
	if err := c.signer.SignHTTP(ctx, key, req, digest, string(s.Kind), s.Region, time.Now()); err != nil {
		return nil, nil, err
	}
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	// After 101 the body is the bare connection, which no deadline would interrupt.
	var reply []byte
	if resp.StatusCode != http.StatusSwitchingProtocols {
		reply, err = io.ReadAll(io.LimitReader(resp.Body, int64(limit)))
	}
	if resp.StatusCode != http.StatusOK {
		err = refusal(resp.StatusCode, reply)
	}
	return resp.Header, reply, err
}

// errorCode reads the code of an error in SQS's JSON or in XML, where servers nest it at different depths.
func errorCode(reply []byte) (code string) {
	var sqs struct {
		Type string `json:"__type"`
	}
	if json.Unmarshal(reply, &sqs) == nil {
		return sqs.Type[strings.LastIndexByte(sqs.Type, '#')+1:]
	}
	decoder := xml.NewDecoder(bytes.NewReader(reply))
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		if element, ok := token.(xml.StartElement); ok && element.Name.Local == "Code" && decoder.DecodeElement(&code, &element) == nil {
			return code
		}
	}
	return ""
}

// quotable fits AWS's codes, and not a server's echo of the request.
var quotable = regexp.MustCompile(`^[\w.]{1,80}$`)

// refusal quotes only the reply's code, because the message beside it may hold the path.
func refusal(status int, reply []byte) error {
	text, code := fmt.Sprint("status ", status), errorCode(reply[:min(len(reply), SmallReply)])
	if quotable.MatchString(code) {
		text += ", " + code
	}
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
	}
	switch {
	case has("QueueDoesNotExist", "NonExistentQueue", "NoSuchBucket"):
		return broker.Refusef(broker.Missing, "%s", text)
	case has("Redirect", "AuthorizationHeaderMalformed"):
		return broker.Refusef(broker.Missing, "%s; check the host and the region", text)
	case status == http.StatusUnauthorized || status == http.StatusForbidden || has("AccessDenied", "Signature", "Token", "UnrecognizedClient"):
		return broker.Refusef(broker.Credentials, "%s", text)
	// SQS has no code of its own for a message that is too large.
	case status == http.StatusRequestEntityTooLarge || has("EntityTooLarge") || bytes.Contains(reply, []byte("must be shorter than")):
		return broker.RefuseSize(text + "; it is too large")
	default:
		return broker.Refusef(broker.Other, "%s", text)
	}
}

// IsAccessDenied is true if the access key is good, but lacks the right to the request.
func IsAccessDenied(err error) bool {
	refusal, ok := errors.AsType[*broker.RefusalError](err)
	return ok && strings.Contains(refusal.Text, "AccessDenied")
}
