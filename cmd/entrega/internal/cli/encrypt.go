package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"github.com/entrega-dev/entrega/dispatcher"
)

func newEncryptCommand() *cobra.Command {
	var source, keys string
	cmd := &cobra.Command{
		Use:     "encrypt --encryption-keys DIR",
		Short:   "Encrypt the rows from before the dispatchers had keys, in a store that may be in use",
		Example: "  entrega store encrypt --database /var/lib/entrega/entrega.db --encryption-keys /etc/entrega/encryption",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			often := rate.Sometimes{Interval: 5 * time.Second}
			events, attempts, err := dispatcher.EncryptStore(cmd.Context(), database(source), keys, func(events, attempts int) {
				often.Do(func() { cmd.PrintErrf("%d events and %d attempts so far\n", events, attempts) })
			})
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Encrypted %d events and %d attempts. No plain row is left.\n", events, attempts)
			return err
		},
	}
	cmd.Flags().StringVar(&source, "database", "", databaseUsage)
	cmd.Flags().StringVar(&keys, "encryption-keys", "", "`directory` of the dispatchers' key files")
	return cmd
}
