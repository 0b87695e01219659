package brokertest

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// signed makes a request under the server's access key. target is a path and a query, already escaped.
func (s *Server) signed(ctx context.Context, service, method, target string, header http.Header, body string) (http.Header, []byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, "http://"+s.Address+target, strings.NewReader(body))
	if err != nil {
		return nil, nil, err
	}
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(body)))
	req.Header, req.Close = header, true
	req.Header.Set("X-Amz-Content-Sha256", digest)
	key := aws.Credentials{AccessKeyID: s.Login.Name, SecretAccessKey: s.Login.Secret}
	err = v4.NewSigner().SignHTTP(ctx, key, req, digest, service, region, time.Now(), func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true })
	if err != nil {
		return nil, nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s: %s: %s", method, target, resp.Status, reply)
	}
	return resp.Header, reply, err
}
