package system

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/entrega-dev/entrega/internal/testenv/proc"
	"github.com/entrega-dev/entrega/internal/testenv/programs"
)

const installNamespace = "entrega-system"

// install applies config/default, with the history API's Service led to a loopback port.
func (s *System) install(ctx context.Context, historyPort int) error {
	objects, err := s.render(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == "APIService" })
	if i < 0 {
		return errors.New("config/default has no APIService")
	}
	service, _, err := unstructured.NestedString(objects[i].Object, "spec", "service", "name")
	if err != nil {
		return err
	}
	if err := unstructured.SetNestedField(objects[i].Object, int64(historyPort), "spec", "service", "port"); err != nil {
		return err
	}
	for _, object := range objects {
		if object.GetKind() == "Service" && object.GetName() == service {
			object.Object["spec"] = map[string]any{"type": "ExternalName", "externalName": "localhost"}
		}
		if err := s.Apply(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

func (s *System) render(ctx context.Context) ([]*unstructured.Unstructured, error) {
	root, err := programs.Root()
	if err != nil {
		return nil, err
	}
	manifests, err := s.Kubectl(ctx, "kustomize", filepath.Join(root, "config", "default"))
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifests)); ; {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, fmt.Errorf("read config/default: %w", err)
		}
		objects = append(objects, object)
	}
}

// serveHistory does the Service's job: it hands each connection to a dispatcher that is listening.
func (s *System) serveHistory(ctx context.Context, port int) error {
	listener, err := net.Listen("tcp", proc.Address(port))
	if err != nil {
		return err
	}
	dispatchers := slices.Clone(s.Dispatchers)
	s.background(ctx, "history Service", func(ctx context.Context) error {
		context.AfterFunc(ctx, func() { _ = listener.Close() })
		var connections sync.WaitGroup
		defer connections.Wait()
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return nil
			} else if err != nil {
				return err
			}
			connections.Go(func() { forward(ctx, conn, dispatchers) })
		}
	})
	return nil
}

func forward(ctx context.Context, client net.Conn, dispatchers []*Program) {
	defer client.Close()
	for _, dispatcher := range dispatchers {
		server, err := net.Dial("tcp", dispatcher.historyAddress)
		if err != nil {
			continue
		}
		// Whichever side ends first, and however, both are closed.
		ctx, end := context.WithCancel(ctx)
		go func() { _, _ = io.Copy(server, client); end() }()
		go func() { _, _ = io.Copy(client, server); end() }()
		<-ctx.Done()
		_ = server.Close()
		return
	}
}
