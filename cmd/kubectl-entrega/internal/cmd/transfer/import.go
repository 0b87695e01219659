// Package transfer has the commands import and export, which move endpoints between a namespace and a file.
package transfer

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cli"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cluster"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/endpointfile"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// Commands returns the package's commands.
func Commands(conn *cli.Connection, streams *cli.Streams, clk clock.Clock) []*cobra.Command {
	return []*cobra.Command{newImportCommand(conn, streams, clk), newExportCommand(conn, streams)}
}

// importRetries is how often a request is repeated while the dispatcher is busy or away.
const importRetries = 4

// importer is one run of import.
type importer struct {
	conn    *cli.Connection
	streams *cli.Streams
	clock   clock.Clock

	file           cli.InputFile
	ignored        []string
	dryRun, update bool
	// generateSecrets allows a new endpoint whose row leaves the column of secrets empty.
	generateSecrets bool

	secretsForbidden bool
	// known holds the ids of the endpoints that were there before.
	known  map[string]bool
	steps  []importStep
	faults []endpointfile.Fault
}

func newImportCommand(conn *cli.Connection, streams *cli.Streams, clk clock.Clock) *cobra.Command {
	im := &importer{conn: conn, streams: streams, clock: clk, known: map[string]bool{}}
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Create endpoints from CSV or JSON Lines",
		Long: `Create an endpoint for each row of a CSV or JSON Lines file. The columns are
url and, as you need them, tenant, events, secret, externalId, name, headers and
locked.
Every row is checked before one is written. The endpoints are made as through
REST, so customers can edit them in the portal.

It is safe to run again. A row stands for the tenant's endpoint with the same
externalId, or else the same URL, and that is left alone without --update.`,
		Example: `  kubectl entrega import customers.csv --dry-run
  kubectl entrega import customers.csv

  # Bring over what has changed in the old system since
  kubectl entrega import customers.csv --update`,
		RunE: conn.Online(func(ctx context.Context, _ []string) error { return im.run(ctx) }),
	}
	im.file.AddFlags(cmd)
	cmd.Flags().BoolVar(&im.dryRun, "dry-run", false, "Check every row, and write nothing")
	cmd.Flags().BoolVar(&im.update, "update", false, "Change endpoints that differ from their rows")
	cmd.Flags().BoolVar(&im.generateSecrets, "generate-secrets", false, "Give a new secret to each row whose secret is empty")
	cmd.Flags().StringSliceVar(&im.ignored, "ignore-columns", nil, "Columns to pass over, such as created_at,notes")
	return cmd
}

func (im *importer) run(ctx context.Context) error {
	text, err := im.file.Read(ctx, im.streams.In)
	if err != nil {
		return err
	}
	rows, faults := endpointfile.Read(text, im.ignored)
	im.faults = faults
	if len(rows) > 0 {
		stored, err := im.storedEndpoints(ctx, rows)
		if err != nil {
			return err
		}
		im.steps, faults = planImport(rows, stored, im.update)
		im.faults = append(im.faults, faults...)
		if !im.generateSecrets {
			im.faults = append(im.faults, missingSecrets(im.steps)...)
		}
		if err := im.eachWrite(ctx, "Checking", true); err != nil {
			return err
		}
	}
	if len(im.faults) > 0 {
		return im.refuse()
	}
	if !im.dryRun {
		err = im.eachWrite(ctx, "Writing", false)
	}
	return im.report(err)
}

// storedEndpoints returns the endpoints that are there. It reads their Secrets only if a row has something to compare with them.
func (im *importer) storedEndpoints(ctx context.Context, rows []endpointfile.Row) ([]storedEndpoint, error) {
	endpoints, err := im.conn.Client.Endpoints(ctx)
	if err != nil {
		return nil, err
	}
	var lookup endpoint.SecretLookup
	if len(endpoints) > 0 && slices.ContainsFunc(rows, func(row endpointfile.Row) bool { return row.Secret != "" || len(asStored(row).Headers) > 0 }) {
		lookup, err = secretLookup(ctx, im.conn.Client)
		if apierrors.IsForbidden(err) {
			im.secretsForbidden = true
			im.streams.Warnf("you may not list Secrets, so the secrets and headers of existing endpoints are neither compared nor updated")
		} else if err != nil {
			return nil, err
		}
	}
	stored := make([]storedEndpoint, len(endpoints))
	for i := range endpoints {
		obj := &endpoints[i]
		row, _ := rowOf(obj, lookup) // A broken Secret leaves the credentials unknown.
		stored[i] = storedEndpoint{Row: row, id: endpoint.IDOf(obj), madeByREST: endpoint.MadeByREST(obj)}
		im.known[stored[i].id] = true
	}
	return stored, nil
}

// eachWrite sends every step that writes. A refusal of one row is a fault, and any other error ends it.
func (im *importer) eachWrite(ctx context.Context, label string, dryRun bool) error {
	var steps []*importStep
	for i := range im.steps {
		if im.steps[i].writes() {
			steps = append(steps, &im.steps[i])
		}
	}
	var (
		mu   sync.Mutex
		done int64
	)
	defer im.streams.Log.EndProgress()
	return cli.InParallel(ctx, len(steps), func(running context.Context, i int) error {
		if running.Err() != nil {
			return nil
		}
		// One row's failure does not cut short those in flight, so that the count of what was written is right.
		err := im.send(ctx, steps[i], dryRun)
		mu.Lock()
		defer mu.Unlock()
		if refusal, ok := errors.AsType[*cluster.RESTError](err); ok && aboutRow(refusal, steps[i]) {
			im.faults = append(im.faults, endpointfile.Fault{Line: steps[i].Line, Message: refusal.Message})
		} else if err != nil {
			return err
		}
		done++
		im.streams.Log.Progress(label, done, int64(len(steps)))
		return nil
	})
}

// aboutRow reports whether a refusal concerns only this row, so that the import can go on with the others.
func aboutRow(refusal *cluster.RESTError, step *importStep) bool {
	switch refusal.Status {
	case http.StatusBadRequest, http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return true
	case http.StatusForbidden, http.StatusNotFound:
		return step.Action == actionUpdate
	default:
		return false
	}
}

func (im *importer) send(ctx context.Context, step *importStep, dryRun bool) error {
	if step.Action == actionUpdate {
		return im.sendUpdate(ctx, step, dryRun)
	}
	row := &step.row
	settings := struct {
		*endpointfile.Row
		SigningKeyType entregav1.SigningKeyType `json:"signingKeyType,omitempty"`
	}{Row: row}
	if endpoint.PublicKey(row.Secret) != "" {
		settings.SigningKeyType = entregav1.SigningKeyEd25519
	}
	// The key makes a repeat harmless, and finds the endpoint of a row without an externalId after its URL has been changed.
	key := fmt.Sprintf("import-%x", sha256.Sum256([]byte(row.Identity())))
	return im.retrying(ctx, func() error {
		switch id, err := im.conn.Client.REST().CreateEndpoint(ctx, settings, key, dryRun); {
		case err != nil:
			return err
		case im.known[id]:
			step.ID, step.Action, step.Differs = id, actionKeep, []string{"url"}
			if im.update {
				step.Action = actionUpdate
				return im.send(ctx, step, dryRun)
			}
		case !dryRun:
			step.ID, step.Written = id, true
		}
		return nil
	})
}

func (im *importer) sendUpdate(ctx context.Context, step *importStep, dryRun bool) error {
	// The tenant cannot be changed, and the secret has a request of its own.
	settings := step.row
	settings.Tenant, settings.Secret = "", ""
	if im.secretsForbidden {
		settings.Headers = nil
	}
	err := im.retrying(ctx, func() error { return im.conn.Client.REST().ChangeEndpoint(ctx, step.ID, settings, dryRun) })
	if err == nil && slices.Contains(step.Differs, "secret") {
		key := rand.Text()
		err = im.retrying(ctx, func() error { return im.conn.Client.REST().SetSecret(ctx, step.ID, step.row.Secret, key, dryRun) })
	}
	step.Written = err == nil && !dryRun
	return err
}

func (im *importer) retrying(ctx context.Context, request func() error) error {
	for retry := 0; ; retry++ {
		err := request()
		if retry == importRetries || !cluster.Transient(err) {
			return err
		}
		if cli.Pause(ctx, im.clock, time.Second/4<<retry) != nil {
			return cmp.Or(ctx.Err(), err)
		}
	}
}

// shownDifferences bounds the lines about endpoints that differ from their rows. -o has them all.
const shownDifferences = 20

// importReport is what -o prints for import.
type importReport struct {
	DryRun bool `json:"dryRun"`
	// Created and Updated count what was written, or in a dry run what would be.
	Created   int                  `json:"created"`
	Updated   int                  `json:"updated"`
	Unchanged int                  `json:"unchanged"`
	Differing int                  `json:"differing"`
	Faults    []endpointfile.Fault `json:"faults"`
	cli.List[importStep]
}

func (im *importer) faultErrors() (errs []error) {
	endpointfile.SortFaults(im.faults)
	for _, fault := range im.faults {
		where := im.file.Name()
		if fault.Line > 0 {
			where += fmt.Sprintf(": line %d", fault.Line)
		}
		errs = append(errs, fmt.Errorf("%s: %s", where, fault.Message))
	}
	return errs
}

// refuse ends an import whose check has found faults.
func (im *importer) refuse() error {
	errs := append(im.faultErrors(), fmt.Errorf("found %s, so nothing was written", display.Count(len(im.faults), "fault", "faults")))
	return errors.Join(append(errs, im.streams.Show(importReport{DryRun: im.dryRun, Faults: im.faults, List: cli.ListOf[importStep](nil)}, func() {}))...)
}

// report ends an import that passed its check. stopped is the error that ended the writing early, if any.
func (im *importer) report(stopped error) error {
	errs := im.faultErrors()
	r := importReport{DryRun: im.dryRun, Faults: append([]endpointfile.Fault{}, im.faults...), List: cli.ListOf(im.steps)}
	counts := map[importAction]*int{actionCreate: &r.Created, actionUpdate: &r.Updated, actionNone: &r.Unchanged, actionKeep: &r.Differing}
	left := 0
	for _, step := range im.steps {
		if step.writes() && !step.Written && !im.dryRun {
			left++
		} else {
			*counts[step.Action]++
		}
	}
	if left > 0 {
		errs = append(errs, stopped, fmt.Errorf("%s not written; it is safe to run this again", display.Count(left, "row was", "rows were")))
	}
	return errors.Join(append(errs, im.streams.Show(r, func() { im.printReport(r) }))...)
}

func (im *importer) printReport(r importReport) {
	different := slices.DeleteFunc(slices.Clone(r.Items), func(step importStep) bool { return len(step.Differs) == 0 })
	for _, step := range different[:min(len(different), shownDifferences)] {
		im.streams.Out.Hanging(fmt.Sprintf("line %d: ", step.Line), step.ID+" differs in "+strings.Join(step.Differs, ", "))
	}
	if rest := len(different) - shownDifferences; rest > 0 {
		im.streams.Out.Textf("-o yaml shows %s more.", display.Number(rest))
	}

	created, updated, end := "Created ", ", updated ", "."
	if r.DryRun {
		created, updated, end = "Would create ", ", update ", " (dry run)."
	}
	text := created + countEndpoints(r.Created)
	if im.update {
		text += updated + display.Number(r.Updated)
	}
	if there := r.Unchanged + r.Differing; there > 0 {
		text += "; " + display.Count(there, "is", "are") + " there already"
	}
	im.streams.Out.Textf("%s%s", text, end)
	if r.Differing > 0 {
		im.streams.Out.Textf("Left alone %s from the file; --update changes that.", display.Count(r.Differing, "that differs", "that differ"))
	}
	im.printImportWarnings(r)
}

func (im *importer) printImportWarnings(r importReport) {
	var noTenant, noSecret, shortSecret []int
	tenants := false
	for _, step := range r.Items {
		tenants = cmp.Or(tenants, step.Tenant != "")
		if step.Action == actionCreate && step.Tenant == "" {
			noTenant = append(noTenant, step.Line)
		}
		if step.Action == actionCreate && step.row.Secret == "" {
			noSecret = append(noSecret, step.Line)
		}
		if step.writes() && endpoint.IsShortSecret(step.row.Secret) {
			shortSecret = append(shortSecret, step.Line)
		}
	}
	if len(shortSecret) > 0 {
		im.streams.Warnf("%s a secret of fewer than %d characters, which can be guessed. Have its customer rotate it.",
			describeLines(shortSecret), endpoint.MinSafeSecretChars)
	}
	if tenants && len(noTenant) > 0 {
		im.streams.Warnf("%s no tenant. Such an endpoint gets the events that are published without one.", describeLines(noTenant))
	}
	if len(noSecret) > 0 {
		im.streams.Log.Advice(display.Advise("A row without a secret gets a new one, and "+describeLines(noSecret)+" none. To read them, run:", im.conn.Entrega("export", "--secrets")))
	}
}

func describeLines(lines []int) string {
	if len(lines) == 1 {
		return fmt.Sprintf("line %d has", lines[0])
	}
	return fmt.Sprintf("line %d and %s more have", lines[0], display.Number(len(lines)-1))
}
