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
		Use: "store", Short: "Back up, restore, copy, encrypt or erase stored history", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newBackupCommand(), newRestoreCommand(), newCopyCommand(), newEncryptCommand(), newAdoptCommand(), newEraseCommand())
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

func newRestoreCommand() *cobra.Command {
	var source, target string
	var atNextStart bool
	cmd := &cobra.Command{
		Use:     "restore --from FILE",
		Short:   "Check a backup, and replace a SQLite store with it",
		Example: "  entrega store restore --database /var/lib/entrega/entrega.db --from - --at-next-start < backup.db",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			backup, err := openBackup(source, cmd.InOrStdin())
			if err != nil {
				return err
			}
			defer backup.Close()
			waiting, err := dispatcher.RestoreStore(cmd.Context(), database(target), backup, atNextStart)
			if err != nil {
				return err
			}
			outcome := "Restored."
			if waiting {
				outcome = "The backup is sound, and replaces the store when the dispatcher next starts. Restart it now: what it accepts until then is lost."
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), outcome)
			return err
		},
	}
	cmd.Flags().StringVar(&target, "database", "", "SQLite `path` (default $"+databaseVariable+")")
	cmd.Flags().StringVar(&source, "from", "", "`file` that store backup wrote, or - for standard input")
	cmd.Flags().BoolVar(&atNextStart, "at-next-start", false, "if a dispatcher is using the store, leave the backup for its next start")
	return cmd
}

func openBackup(name string, stdin io.Reader) (io.ReadCloser, error) {
	switch name {
	case "":
		return nil, errors.New("--from is required: name the backup, or - for standard input")
	case "-":
		return io.NopCloser(stdin), nil
	}
	if log, err := os.Stat(name + "-wal"); err == nil && log.Size() > 0 {
		return nil, fmt.Errorf("part of %s is in %[1]s-wal; make one file of them with: entrega store backup --database %[1]s --to FILE", name)
	}
	return os.Open(name)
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
	return newNamespaceCommand("erase", "Remove a deleted namespace's history from a store, which may be in use",
		func(ctx context.Context, database, namespace string) (string, error) {
			events, err := dispatcher.EraseNamespace(ctx, database, namespace)
			return fmt.Sprintf("Erased %d events with their deliveries and attempts.", events), err
		})
}

func newAdoptCommand() *cobra.Command {
	return newNamespaceCommand("adopt", "Join a namespace that was made again to its old history, in a store that may be in use",
		func(ctx context.Context, database, namespace string) (string, error) {
			return "The namespace " + namespace + " has its old history, tenants and tokens again.", dispatcher.AdoptNamespace(ctx, database, namespace)
		})
}

// newNamespaceCommand makes a command that works on one namespace of a store, and prints what run says of its success.
func newNamespaceCommand(name, short string, run func(ctx context.Context, database, namespace string) (string, error)) *cobra.Command {
	var source, namespace string
	cmd := &cobra.Command{
		Use:     name + " --namespace NAME",
		Short:   short,
		Example: "  entrega store " + name + " --database /var/lib/entrega/entrega.db --namespace shop",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if namespace == "" {
				return errors.New("--namespace is required")
			}
			done, err := run(cmd.Context(), database(source), namespace)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), done)
			return err
		},
	}
	cmd.Flags().StringVar(&source, "database", "", databaseUsage)
	cmd.Flags().StringVar(&namespace, "namespace", "", "`name` of the namespace")
	return cmd
}
