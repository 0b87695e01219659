package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/entrega-dev/entrega/hack/internal/apicall"
	"github.com/entrega-dev/entrega/internal/testenv"
)

const (
	// A probe is repeated probeSamples times, or until probeTime has passed.
	probeSamples = 5
	probeTime    = 150 * time.Millisecond
	probeTimeout = 45 * time.Second
)

// prober makes calls in one namespace.
type prober struct {
	cluster *testenv.ControlPlane
	api     caller
	// values has what each {name} in a call stands for.
	values map[string]string
}

// time returns the median of a probe's samples, in milliseconds.
func (p *prober) time(ctx context.Context, pr probe) (float64, error) {
	var samples []float64
	for began := time.Now(); len(samples) == 0 || !pr.once && len(samples) < probeSamples && time.Since(began) < probeTime; {
		millis, err := p.sample(ctx, pr)
		if err != nil {
			return 0, err
		}
		samples = append(samples, millis)
	}
	return median(samples), nil
}

func (p *prober) sample(ctx context.Context, pr probe) (millis float64, err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	api := p.api
	if pr.before != "" {
		made, err := p.record(ctx, pr.before)
		if err != nil {
			return 0, err
		}
		p.values["made"] = made.ID
		if !strings.Contains(pr.call, "{made}") {
			api.Key = cmp.Or(made.Token, api.Key)
		}
	}
	began := time.Now()
	switch method, path, body := p.split(pr.call); {
	case method == "kubectl":
		err = p.kubectl(ctx, pr)
	case strings.HasPrefix(path, "/apis/"):
		err = p.callCluster(ctx, method, path, body)
	default:
		err = api.Do(ctx, method, path, body, io.Discard)
	}
	return millisSince(began), err
}

func (p *prober) fill(call string) string {
	for name, value := range p.values {
		call = strings.ReplaceAll(call, "{"+name+"}", value)
	}
	return call
}

func (p *prober) split(call string) (method, path string, body []byte) {
	method, call, _ = strings.Cut(p.fill(call), " ")
	path, call, _ = strings.Cut(call, " ")
	return method, path, []byte(call)
}

// record is what probes need of a reply's data.
type record struct{ ID, ObjectName, EventID, Token string }

// record makes a REST call, and returns its data, or the first item if that is a list.
func (p *prober) record(ctx context.Context, call string) (first record, err error) {
	method, path, body := p.split(call)
	data, err := apicall.Data[json.RawMessage](ctx, p.api, method, path, body)
	if err != nil {
		return first, err
	}
	var list []record
	if json.Unmarshal(data, &list) != nil {
		err = json.Unmarshal(data, &first)
		return first, err
	}
	if len(list) == 0 {
		return first, fmt.Errorf("%s finds nothing", call)
	}
	return list[0], nil
}

func (p *prober) callCluster(ctx context.Context, method, path string, body []byte) error {
	// client-go keeps one transport for each configuration.
	client, err := rest.HTTPClientFor(p.cluster.Config)
	if err != nil {
		return err
	}
	req, err := caller{URL: strings.TrimSuffix(p.cluster.Config.Host, "/")}.Request(ctx, method, path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if resp.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s: %s", resp.Status, reply)
	}
	return err
}

func (p *prober) kubectl(ctx context.Context, pr probe) error {
	args := strings.Fields(p.fill(pr.call))[1:]
	if args[len(args)-1] != "-A" {
		args = append(args, "-n", p.values["namespace"])
	}
	cmd := testenv.KubectlCommand(ctx, p.cluster.Kubeconfig, args...)
	if !pr.follows {
		_, err := testenv.Output(cmd)
		return err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	_, readErr := out.Read(make([]byte, 1))
	killErr := cmd.Process.Kill()
	_ = cmd.Wait() // It reports the kill.
	return errors.Join(readErr, killErr)
}
