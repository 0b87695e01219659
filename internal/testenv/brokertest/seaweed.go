package brokertest

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/entrega-dev/entrega/internal/testenv/proc"
	"github.com/entrega-dev/entrega/internal/testenv/programs"
)

type seaweed struct {
	*Server
	process *proc.Process
}

func (s *seaweed) start(ctx context.Context) error {
	if s.process == nil {
		if err := s.prepare(); err != nil {
			return err
		}
	}
	return s.process.Start(ctx)
}

func (s *seaweed) prepare() error {
	path, pathErr := programs.SeaweedFS()
	ports, portsErr := freePorts(7)
	config := filepath.Join(s.dir, "s3.json")
	identities := fmt.Appendf(nil, `{"identities":[{"name":"entrega","credentials":[{"accessKey":%q,"secretKey":%q}],"actions":["Admin","Read","Write","List"]}]}`,
		s.Login.Name, s.Login.Secret)
	if err := errors.Join(pathErr, portsErr, os.WriteFile(config, identities, 0o600)); err != nil {
		return err
	}
	args := []string{
		"server", "-dir=" + s.dir, "-ip=127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB=16", "-master.raftHashicorp", "-master.electionTimeout=1s",
		"-volume.max=500", "-volume.minFreeSpace=0", "-volume.preStopSeconds=0", "-s3", "-s3.config=" + config, "-s3.port=" + portOf(s.Address), "-s3.port.iceberg=0",
	}
	for i, flag := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc"} {
		args = append(args, "-"+flag+"="+ports[i])
	}
	s.process = &proc.Process{
		Name: "seaweedfs", Path: path, Args: args, Dir: s.dir, Env: []string{"HOME=" + s.dir, "TMPDIR=" + s.dir}, LogFile: filepath.Join(s.dir, "weed.log"),
		Ready: func(ctx context.Context) error {
			// It answers before it can store.
			_ = s.create(ctx, "ready")
			_, _, err := s.signed(ctx, "s3", http.MethodPut, "/ready/ready", http.Header{}, "ready")
			return err
		},
	}
	return nil
}

// stop kills it, which is quick, and what it has acknowledged is with the kernel.
func (s *seaweed) stop() error {
	if s.process != nil {
		s.process.Kill()
	}
	return nil
}

func (s *seaweed) create(ctx context.Context, bucket string) error {
	_, _, err := s.signed(ctx, "s3", http.MethodPut, "/"+bucket, http.Header{}, "")
	return err
}

func (*seaweed) put(context.Context, string, []Message) error {
	return errors.New("a bucket is no source")
}

func (s *seaweed) take(ctx context.Context, bucket string) (messages []Message, err error) {
	var list struct {
		Keys        []string `xml:"Contents>Key"`
		IsTruncated bool
	}
	_, reply, err := s.signed(ctx, "s3", http.MethodGet, "/"+bucket+"?list-type=2&max-keys=10000", http.Header{}, "")
	if err = errors.Join(err, xml.Unmarshal(reply, &list)); err != nil || list.IsTruncated {
		return nil, errors.Join(errors.New("the bucket was not listed whole"), err)
	}
	for _, key := range list.Keys {
		header, body, err := s.signed(ctx, "s3", http.MethodGet, (&url.URL{Path: "/" + bucket + "/" + key}).EscapedPath(), http.Header{}, "")
		if err != nil {
			return nil, err
		}
		m := Message{Key: key, Body: string(body), Headers: map[string]string{"content-type": header.Get("Content-Type")}}
		for name := range header {
			if own, ok := strings.CutPrefix(strings.ToLower(name), "x-amz-meta-"); ok {
				m.Headers[own] = header.Get(name)
			}
		}
		messages = append(messages, m)
	}
	return messages, nil
}
