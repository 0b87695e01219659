package plugin

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/endpointfile"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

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
	list[importStep]
}

func (im *importer) faultErrors() (errs []error) {
	endpointfile.SortFaults(im.faults)
	for _, fault := range im.faults {
		where := im.file.name()
		if fault.Line > 0 {
			where += fmt.Sprintf(": line %d", fault.Line)
		}
		errs = append(errs, fmt.Errorf("%s: %s", where, fault.Message))
	}
	return errs
}

// refuse ends an import whose check has found faults.
func (im *importer) refuse() error {
	errs := append(im.faultErrors(), fmt.Errorf("found %s, so nothing was written", display.Count(int64(len(im.faults)), "fault", "faults")))
	return errors.Join(append(errs, im.show(importReport{DryRun: im.dryRun, Faults: im.faults, list: listOf[importStep](nil)}, func() {}))...)
}

// report ends an import that passed its check. stopped is what kept it from writing the rest.
func (im *importer) report(stopped error) error {
	errs := im.faultErrors()
	r := importReport{DryRun: im.dryRun, Faults: append([]endpointfile.Fault{}, im.faults...), list: listOf(im.steps)}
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
		errs = append(errs, stopped, fmt.Errorf("%s not written; it is safe to run this again", display.Count(int64(left), "row was", "rows were")))
	}
	return errors.Join(append(errs, im.show(r, func() { im.printReport(r) }))...)
}

func (im *importer) printReport(r importReport) {
	different := slices.DeleteFunc(slices.Clone(r.Items), func(step importStep) bool { return len(step.Differs) == 0 })
	for _, step := range different[:min(len(different), shownDifferences)] {
		im.out.Hanging(fmt.Sprintf("line %d: ", step.Line), step.ID+" differs in "+strings.Join(step.Differs, ", "))
	}
	if rest := len(different) - shownDifferences; rest > 0 {
		im.out.Textf("-o yaml shows %s more.", display.Number(int64(rest)))
	}

	created, updated, end := "Created ", ", updated ", "."
	if r.DryRun {
		created, updated, end = "Would create ", ", update ", " (dry run)."
	}
	text := created + countEndpoints(r.Created)
	if im.update {
		text += updated + display.Number(int64(r.Updated))
	}
	if there := r.Unchanged + r.Differing; there > 0 {
		text += "; " + display.Count(int64(there), "is", "are") + " there already"
	}
	im.out.Textf("%s%s", text, end)
	if r.Differing > 0 {
		im.out.Textf("Left alone %s from the file; --update changes that.", display.Count(int64(r.Differing), "that differs", "that differ"))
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
		im.warnf("%s a secret of fewer than %d characters, which can be guessed. Have its customer rotate it.",
			describeLines(shortSecret), endpoint.MinSafeSecretChars)
	}
	if tenants && len(noTenant) > 0 {
		im.warnf("%s no tenant. Such an endpoint gets the events that are published without one.", describeLines(noTenant))
	}
	if len(noSecret) > 0 {
		im.log.Advice(display.Advise("A row without a secret gets a new one, and "+describeLines(noSecret)+" none. To read them, run:", im.entrega("export", "--secrets")))
	}
}

func describeLines(lines []int) string {
	if len(lines) == 1 {
		return fmt.Sprintf("line %d has", lines[0])
	}
	return fmt.Sprintf("line %d and %s more have", lines[0], display.Number(int64(len(lines)-1)))
}
