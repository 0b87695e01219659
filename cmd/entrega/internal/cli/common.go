package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

// The programs' default listeners differ, so that both can run on one host.
const (
	dispatcherProbeAddress   = ":8081"
	dispatcherMetricsAddress = ":8082"
	operatorProbeAddress     = ":8083"
	operatorMetricsAddress   = ":8084"
)

// commonFlags are the flags of both the operator and the dispatcher.
type commonFlags struct {
	kubeconfig       string
	namespaces       []string
	metricsAddress   string
	probeAddress     string
	endpointDefaults string
	logLevel         slog.Level
}

func (f *commonFlags) register(cmd *cobra.Command, metricsAddress, probeAddress string) {
	flags := cmd.Flags()
	flags.StringVar(&f.kubeconfig, "kubeconfig", "",
		"kubeconfig `file` (default $KUBECONFIG, ~/.kube/config, then the pod's service account)")
	flags.StringSliceVar(&f.namespaces, "namespaces", nil, "serve only these namespaces, separated by commas (default all)")
	flags.StringVar(&f.metricsAddress, "metrics-bind-address", metricsAddress, "`address` of /metrics; 0 turns it off")
	flags.StringVar(&f.probeAddress, "health-probe-bind-address", probeAddress, "`address` of /healthz and /readyz; 0 turns them off")
	flags.StringVar(&f.endpointDefaults, "endpoint-defaults", "",
		"YAML `file` with defaults for timeout, retry, autoDisable, maxConcurrency, rateLimit and signatures")
	flags.TextVar(&f.logLevel, "log-level", slog.LevelInfo, "least `level` to log: debug, info or error")
}

// cluster is the Kubernetes cluster that the flags name.
type cluster struct {
	config *rest.Config
	// home is the pod's namespace, or that of the kubeconfig's context.
	home string
	// namespaces are those to serve; none means all.
	namespaces []string
}

func (f *commonFlags) cluster() (cluster, error) {
	var c cluster
	for _, name := range f.namespaces {
		name = strings.TrimSpace(name)
		if len(validation.IsDNS1123Label(name)) > 0 {
			return cluster{}, fmt.Errorf("--namespaces: %q is not the name of a namespace", name)
		}
		if !slices.Contains(c.namespaces, name) {
			c.namespaces = append(c.namespaces, name)
		}
	}

	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	var err error
	if c.config, err = loader.ClientConfig(); clientcmd.IsEmptyConfig(err) {
		return cluster{}, errors.New("no cluster is configured: pass --kubeconfig, or run in a pod")
	} else if err != nil {
		return cluster{}, fmt.Errorf("loading the kubeconfig: %w", err)
	}
	if c.home, _, err = loader.Namespace(); err != nil {
		return cluster{}, fmt.Errorf("loading the kubeconfig: %w", err)
	}
	// The API server's priority and fairness limits clients better than a fixed rate can.
	c.config.QPS = -1
	return c, nil
}

// logger returns the process's logger, and sends the Kubernetes libraries' lines to it too.
func (f *commonFlags) logger() logr.Logger {
	log := logr.FromSlogHandler(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{
		// Below debug, client-go logs the bodies of Secrets.
		Level: max(f.logLevel, slog.LevelDebug),
	}))
	ctrllog.SetLogger(log)
	klog.SetLogger(log)
	return log
}
