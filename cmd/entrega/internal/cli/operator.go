package cli

import (
	"github.com/spf13/cobra"

	"github.com/entrega-dev/entrega/controllers"
)

func newOperatorCommand() *cobra.Command {
	var (
		common  commonFlags
		options controllers.Options
	)
	cmd := &cobra.Command{
		Use:   "operator",
		Short: "Keep WebhookEndpoints' Secrets, conditions and lifecycle",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cluster, err := common.cluster()
			if err != nil {
				return err
			}
			options.Namespace = cluster.home
			options.Namespaces = cluster.namespaces
			options.MetricsBindAddress = common.metricsAddress
			options.HealthProbeBindAddress = common.probeAddress
			options.EndpointDefaultsFile = common.endpointDefaults
			options.Logger = common.logger()
			if _, err := paceCollector(0); err != nil {
				return err
			}
			return controllers.Run(cmd.Context(), cluster.config, options)
		},
	}
	common.register(cmd, operatorMetricsAddress, operatorProbeAddress)
	cmd.Flags().BoolVar(&options.LeaderElect, "leader-elect", false,
		"act only while holding the Lease entrega-operator in the operator's own namespace")
	cmd.Flags().StringVar(&options.HistoryCertSecret, "history-cert-secret", "",
		"issue the history API's certificate into the Secret `[namespace/]name`")
	cmd.Flags().StringVar(&options.HistoryBindAddress, "history-bind-address", "0",
		"`address` that passes the history API on to the dispatchers, and answers its discovery while none is ready; 0 turns it off")
	cmd.Flags().StringVar(&options.HistoryDispatchersAddress, "history-dispatchers-address", "entrega-history-dispatchers:443",
		"`host:port` of the dispatchers' history API")
	return cmd
}
