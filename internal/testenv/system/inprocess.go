package system

import (
	"context"
	"errors"
	"net/netip"
	"path/filepath"

	"github.com/entrega-dev/entrega/controllers"
	"github.com/entrega-dev/entrega/dispatcher"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
	"github.com/entrega-dev/entrega/internal/testenv/proc"
)

// StartInProcess runs the operator and one dispatcher inside this process, as the cluster's
// administrator. It reads no file of the checkout. ctx bounds only the start.
func StartInProcess(ctx context.Context, opts Options) (*System, error) {
	return start(ctx, opts, (*System).runInProcess)
}

func (s *System) runInProcess(ctx context.Context, opts Options) error {
	api, apiErr := proc.FreeAddress()
	probes, probesErr := proc.FreeAddress()
	historyPort, historyErr := proc.FreePort()
	if err := errors.Join(apiErr, probesErr, historyErr); err != nil {
		return err
	}
	certDir, err := s.RegisterHistory(ctx, historyPort)
	if err != nil {
		return err
	}
	if s.URL, s.Database = "http://"+api, opts.Database; s.Database == "" {
		s.Database = filepath.Join(s.dir, "entrega.db")
	}
	ctx = s.background(ctx, "operator", func(ctx context.Context) error {
		return controllers.Run(ctx, s.Config, controllers.Options{Logger: opts.Logger})
	})
	ctx = s.background(ctx, "dispatcher", func(ctx context.Context) error {
		return dispatcher.Run(ctx, s.Config, dispatcher.Config{
			Database: s.Database, APIBindAddress: api, HealthProbeBindAddress: probes,
			HistoryBindAddress: proc.Address(historyPort), HistoryCertDir: certDir,
			AllowHTTP: true, AllowCIDRs: []netip.Prefix{netip.MustParsePrefix(loopback)}, AllowForTenants: true,
			AllowSchemes: brokerurl.Schemes(brokerurl.Destination), AllowSourceCIDRs: []netip.Prefix{netip.MustParsePrefix(loopback)}, Logger: opts.Logger,
		})
	})
	if err := await(ctx, "the dispatcher", proc.HTTPReady("http://"+probes+"/readyz")); err != nil {
		return err
	}
	return s.WaitHistory(ctx)
}
