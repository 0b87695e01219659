package system

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/entrega-dev/entrega/internal/testenv/proc"
	"github.com/entrega-dev/entrega/internal/testenv/programs"
)

// Program is one real process of the operator or a dispatcher. It keeps its addresses across restarts.
type Program struct {
	*proc.Process
	// URL is the base URL of a dispatcher's REST API.
	URL string
	// MetricsURL is the full URL of the metrics, and HealthURL the base URL of the probes.
	MetricsURL, HealthURL string

	historyAddress string
}

// StartPrograms installs config/default and runs bin/entrega as its Deployments would: as their
// ServiceAccounts, with their arguments, environment and volumes. Only addresses and paths differ.
// It returns when every program is ready and the history API is available. ctx bounds only the start.
func StartPrograms(ctx context.Context, opts Options) (*System, error) {
	if opts.Binary == "" {
		var err error
		if opts.Binary, err = programs.Built("entrega"); err != nil {
			return nil, err
		}
	}
	return start(ctx, opts, (*System).runPrograms)
}

func (s *System) runPrograms(ctx context.Context, opts Options) error {
	historyPort, err := proc.FreePort()
	if err != nil {
		return err
	}
	if err := s.install(ctx, historyPort); err != nil {
		return err
	}

	operatorPod, err := s.pod(ctx, "entrega-operator")
	if err != nil {
		return err
	}
	if s.Operator, err = s.program("operator", operatorPod, opts); err != nil {
		return err
	}
	// Its shipped port is fixed, so two tests could not both listen on it.
	s.Operator.Args = slices.Concat(s.Operator.Args, []string{"--history-bind-address=0"}, opts.OperatorArgs)
	if err := s.Operator.Launch(); err != nil {
		return err
	}

	dispatcherPod, err := s.pod(ctx, "entrega-dispatcher")
	if err != nil {
		return fmt.Errorf("%w\n%s", err, s.Logs())
	}
	s.Database = cmp.Or(opts.Database, dispatcherPod.flag("database"))
	made := 0
	s.newDispatcher = func() (*Program, error) {
		made++
		return s.dispatcher(made-1, dispatcherPod, opts)
	}
	for range max(1, opts.Replicas) {
		dispatcher, err := s.newDispatcher()
		if err != nil {
			return err
		}
		s.Dispatchers = append(s.Dispatchers, dispatcher)
		if err := dispatcher.Launch(); err != nil {
			return err
		}
	}
	s.URL = s.Dispatchers[0].URL

	for _, p := range append([]*Program{s.Operator}, s.Dispatchers...) {
		if err := p.WaitReady(ctx); err != nil {
			return err
		}
	}
	if err := s.serveHistory(ctx, historyPort); err != nil {
		return err
	}
	if err := s.WaitHistory(ctx); err != nil {
		return fmt.Errorf("%w\n%s", err, s.Logs())
	}
	return nil
}

// NewDispatcher returns one more pod of StartPrograms' dispatcher, with the same volumes and addresses
// of its own. It is not started, and is not one of Dispatchers.
func (s *System) NewDispatcher() (*Program, error) { return s.newDispatcher() }

// Alive is the liveness probe.
func (p *Program) Alive(ctx context.Context) error {
	return proc.HTTPReady(p.HealthURL + "/healthz")(ctx)
}

func (s *System) dispatcher(index int, pod *pod, opts Options) (*Program, error) {
	p, err := s.program(fmt.Sprint("dispatcher-", index), pod, opts)
	if err != nil {
		return nil, err
	}
	api, apiErr := proc.FreeAddress()
	history, historyErr := proc.FreeAddress()
	if err := errors.Join(apiErr, historyErr); err != nil {
		return nil, err
	}
	if index == 0 {
		api = cmp.Or(opts.APIAddress, api)
	}
	p.URL, p.historyAddress = "http://"+api, history
	p.Args = append(p.Args,
		"--api-bind-address="+api, "--history-bind-address="+history, "--allow-http", "--allow-cidr="+loopback)
	if opts.Database != "" {
		p.Args = append(p.Args, "--database="+opts.Database)
	}
	p.Args = append(p.Args, opts.DispatcherArgs...)
	return p, nil
}

// program keeps every shipped argument, so that a misspelt one fails, and overrides addresses by repeating their flags.
func (s *System) program(name string, pod *pod, opts Options) (*Program, error) {
	metrics, metricsErr := proc.FreeAddress()
	health, healthErr := proc.FreeAddress()
	if err := errors.Join(metricsErr, healthErr); err != nil {
		return nil, err
	}
	p := &Program{MetricsURL: "http://" + metrics + "/metrics", HealthURL: "http://" + health}
	p.Process = &proc.Process{
		Name: name,
		Path: opts.Binary,
		Args: slices.Concat(pod.args, []string{
			"--kubeconfig=" + pod.kubeconfig, "--metrics-bind-address=" + metrics, "--health-probe-bind-address=" + health,
		}),
		// A developer's own database or mail server must not reach a test.
		Env:     slices.Concat([]string{"ENTREGA_DATABASE=", "ENTREGA_SMTP_URL=", "GOGC="}, pod.env, opts.Env),
		LogFile: filepath.Join(s.dir, name+".log"),
		Ready:   proc.HTTPReady(p.HealthURL + pod.readinessPath),
	}
	s.cleanups = append(s.cleanups, p.Stop)
	return p, nil
}
