package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"github.com/entrega-dev/entrega/dispatcher"
)

func newStoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "store", Short: "Back up, copy or erase stored history", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newBackupCommand(), newCopyCommand(), newEraseCommand())
	return cmd
}

func newBackupCommand() *cobra.Command {
	var source, target string
	cmd := &cobra.Command{
		Use:     "backup --to FILE",
		Short:   "Write a consistent copy of a SQLite store, which may be in use",
		Example: "  entrega store backup --database /var/lib/entrega/entrega.db --to /var/lib/entrega/backup.db",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if target == "" {
				return errors.New("--to is required: name the file to write")
			}
			if target == "-" {
				return streamBackup(cmd.Context(), database(source), cmd.OutOrStdout())
			}
			if err := dispatcher.BackupStore(cmd.Context(), database(source), target); err != nil {
				return err
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "Wrote", target)
			return err
		},
	}
	cmd.Flags().StringVar(&source, "database", "", "SQLite `path` (default $"+databaseVariable+")")
	cmd.Flags().StringVar(&target, "to", "", "`file` to write, which must not exist, or - for standard output")
	return cmd
}

// streamBackup makes its copy beside the store, since a pod can write nowhere else.
func streamBackup(ctx context.Context, source string, out io.Writer) error {
	path := filepath.Join(filepath.Dir(source), "backup-"+rand.Text()+".tmp")
	if err := dispatcher.BackupStore(ctx, source, path); err != nil {
		return err
	}
	file, err := os.Open(path)
	// Removed while open, so that a broken pipe leaves nothing on the volume.
	if err := errors.Join(err, os.Remove(path)); err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(out, file)
	return err
}

func newCopyCommand() *cobra.Command {
	var source, target string
	cmd := &cobra.Command{
		Use:     "copy --from PATH --to URL",
		Short:   "Copy a SQLite store that is not in use into an empty PostgreSQL database",
		Example: "  entrega store copy --from entrega.db --to postgres://entrega@db.internal/entrega",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if source == "" || database(target) == "" {
				return errors.New("--from and --to are required")
			}
			often := rate.Sometimes{Interval: time.Second}
			err := dispatcher.CopyStore(cmd.Context(), source, database(target), func(table string, copied, total int64) {
				show := func() { cmd.PrintErrf("%-10s %d of %d rows\n", table, copied, total) }
				if copied == total {
					show()
				} else {
					often.Do(show)
				}
			})
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "Copied; the counts agree.")
			return err
		},
	}
	cmd.Flags().StringVar(&source, "from", "", "SQLite `path`")
	cmd.Flags().StringVar(&target, "to", "", "postgres:// `URL` (default $"+databaseVariable+")")
	return cmd
}

func newEraseCommand() *cobra.Command {
	var source, namespace string
	cmd := &cobra.Command{
		Use:     "erase --namespace NAME",
		Short:   "Remove a deleted namespace's history from a store, which may be in use",
		Example: "  entrega store erase --database /var/lib/entrega/entrega.db --namespace shop",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if namespace == "" {
				return errors.New("--namespace is required")
			}
			events, err := dispatcher.EraseNamespace(cmd.Context(), database(source), namespace)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Erased %d events with their deliveries and attempts.\n", events)
			return err
		},
	}
	cmd.Flags().StringVar(&source, "database", "", databaseUsage)
	cmd.Flags().StringVar(&namespace, "namespace", "", "`name` of the namespace")
	return cmd
}
