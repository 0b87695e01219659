// Package eventtypes has the command event-types, which makes EventTypes from an OpenAPI description.
package eventtypes

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cli"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/openapifile"
	"github.com/entrega-dev/entrega/internal/eventtype"
)

// The limits of an EventType.
const (
	maxFieldChars       = 200
	maxDescriptionChars = 16384
	maxSchemaBytes      = 256 << 10
)

// Command returns the command event-types. namespace points to the value of -n, which the manifests carry.
func Command(streams *cli.Streams, namespace *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "event-types",
		Short:   "Make EventTypes from an OpenAPI description",
		Example: "  kubectl entrega event-types import openapi.yaml | kubectl apply -f -",
		Args:    cli.Takes(0, 0),
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	var (
		file       cli.InputFile
		validation cli.Word
	)
	importer := &cobra.Command{
		Use:   "import FILE",
		Short: "Print an EventType for each webhook in an OpenAPI file",
		Long: `Print an EventType manifest for each entry of "webhooks" or "x-webhooks" in an
OpenAPI file, with its description, schema and example. References within the
file are resolved, and a warning names whatever will not be enforced. It needs
no cluster, and changes nothing.`,
		Example: `  kubectl entrega event-types import openapi.yaml | kubectl apply -f -

  # Keep them in Git, and refuse payloads that do not fit
  kubectl entrega event-types import api.json --validation Enforce > types.yaml`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return importEventTypes(cmd.Context(), streams, file, *namespace, string(validation))
		},
	}
	file.AddFlags(importer)
	importer.Flags().Var(&validation, "validation", "None, Warn or Enforce (default None)")
	cli.CompleteWith(importer, "validation", "None", "Warn", "Enforce")
	cmd.AddCommand(importer)
	return cmd
}

func importEventTypes(ctx context.Context, streams *cli.Streams, file cli.InputFile, namespace, mode string) error {
	validation, known := map[string]entregav1.Validation{
		"": "", "none": entregav1.ValidationNone, "warn": entregav1.ValidationWarn, "enforce": entregav1.ValidationEnforce,
	}[strings.ToLower(mode)]
	if !known {
		return fmt.Errorf("--validation must be None, Warn or Enforce, not %q", mode)
	}
	text, err := file.Read(ctx, streams.In)
	if err != nil {
		return err
	}
	webhooks, errs := openapifile.Read(text)
	types, faults := eventTypesOf(webhooks)
	errs = append(errs, faults...)
	if len(errs) > 0 {
		for i, err := range errs {
			errs[i] = fmt.Errorf("%s: %w", file.Name(), err)
		}
		return errors.Join(errs...)
	}
	for i := range types {
		types[i].Namespace = namespace
		if webhooks[i].Schema != nil {
			types[i].Spec.Validation = validation
		}
		for _, warning := range importWarnings(&webhooks[i], &types[i]) {
			streams.Warnf("%s: line %d: %s: %s", file.Name(), webhooks[i].Line, webhooks[i].Name, warning)
		}
	}
	if streams.Format == display.JSON {
		return streams.Out.Encode(streams.Format, struct {
			metav1.TypeMeta
			cli.List[entregav1.EventType]
		}{metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, cli.ListOf(types)})
	}
	for i := range types {
		if err := streams.Out.Encode(display.YAML, &types[i]); err != nil {
			return err
		}
	}
	return nil
}

func eventTypesOf(webhooks []openapifile.Webhook) (types []entregav1.EventType, errs []error) {
	wanted := map[string]int{}
	for _, w := range webhooks {
		wanted[objectNameFor(w.Name)]++
	}
	for _, w := range webhooks {
		if fault := eventTypeFault(w); fault != "" {
			errs = append(errs, fmt.Errorf("line %d: the webhook %q %s", w.Line, w.Name, fault))
			continue
		}
		t := entregav1.EventType{TypeMeta: metav1.TypeMeta{APIVersion: entregav1.GroupVersion.String(), Kind: "EventType"}}
		t.Spec = entregav1.EventTypeSpec{Description: w.Description, Deprecated: w.Deprecated, Internal: w.Internal}
		t.Spec.Schema, t.Spec.SchemaJSON = valueOrText(w.Schema)
		t.Spec.Example, t.Spec.ExampleJSON = valueOrText(w.Example)
		t.Name = objectNameFor(w.Name)
		if t.Name != w.Name {
			t.Spec.Field = w.Name
			if wanted[t.Name] > 1 || t.Name == "" {
				t.Name = fmt.Sprintf("%s-%.4x", cmp.Or(t.Name, "event"), sha256.Sum256([]byte(w.Name)))
			}
		}
		types = append(types, t)
	}
	return types, errs
}

func eventTypeFault(w openapifile.Webhook) string {
	switch {
	case w.Name == "" || utf8.RuneCountInString(w.Name) > maxFieldChars || strings.ContainsFunc(w.Name, func(r rune) bool { return r == '*' || unicode.IsControl(r) }):
		return fmt.Sprintf("cannot be an event's name, which has 1 to %d characters and no *", maxFieldChars)
	case strings.HasPrefix(w.Name, "entrega."):
		return `begins with "entrega.", which is reserved`
	case utf8.RuneCountInString(w.Description) > maxDescriptionChars:
		return fmt.Sprintf("has a description of more than %s characters", display.Number(maxDescriptionChars))
	case max(len(w.Schema), len(w.Example)) > maxSchemaBytes:
		return fmt.Sprintf("has a schema or example of more than %d KiB", maxSchemaBytes>>10)
	default:
		return ""
	}
}

// importWarnings says what the operator will say of a type, and what else its reader should know.
func importWarnings(w *openapifile.Webhook, obj *entregav1.EventType) (warnings []string) {
	if w.Warning != "" {
		warnings = append(warnings, w.Warning)
	}
	report := eventtype.New(obj.DeepCopy(), nil).Report()
	if report.Problem != nil {
		warnings = append(warnings, report.Problem.Message+" "+report.Consequence())
	}
	// kubectl apply keeps a copy of the manifest in an annotation, and adds the namespace and some keys to it.
	const added = 256
	if manifest, err := json.Marshal(obj); err == nil && len(manifest)+added > apivalidation.TotalAnnotationSizeLimitB {
		warnings = append(warnings, "It is too large for a plain kubectl apply. Add --server-side.")
	}
	return append(warnings, report.Warnings...)
}

// valueOrText returns JSON as text if it would not reach the cluster whole as a value.
func valueOrText(value json.RawMessage) (*apiextensionsv1.JSON, string) {
	// Indenting a large one could take it past the limits.
	const maxIndentedBytes = 16 << 10
	if value == nil {
		return nil, ""
	}
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber()
	var decoded any
	if decoder.Decode(&decoded) == nil && decoded != nil && survivesApply(decoded) {
		return &apiextensionsv1.JSON{Raw: value}, ""
	}
	var indented bytes.Buffer
	if json.Indent(&indented, value, "", "  ") != nil || indented.Len() > maxIndentedBytes {
		return nil, string(value)
	}
	return nil, indented.String() + "\n"
}

// survivesApply is false for a null in an object, which kubectl apply drops, and for a number that Kubernetes rounds.
func survivesApply(value any) bool {
	switch v := value.(type) {
	case map[string]any:
		return !slices.ContainsFunc(slices.Collect(maps.Values(v)), func(member any) bool { return member == nil || !survivesApply(member) })
	case []any:
		return !slices.ContainsFunc(v, func(item any) bool { return !survivesApply(item) })
	case json.Number:
		if _, err := v.Int64(); err == nil {
			return true
		}
		// A float64 keeps 15 significant digits.
		const keptDigits = 15
		mantissa, _, _ := strings.Cut(strings.ToLower(v.String()), "e")
		_, err := v.Float64()
		return err == nil && len(strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")) <= keptDigits
	default:
		return true
	}
}

var notInObjectName = regexp.MustCompile(`[^a-z0-9]+`)

// objectNameFor makes an object's name of an event's. It is empty if no character can be used.
func objectNameFor(field string) string {
	if cli.IsObjectName(field) {
		return field
	}
	var labels []string
	for label := range strings.SplitSeq(strings.ToLower(field), ".") {
		if label = strings.Trim(notInObjectName.ReplaceAllString(label, "-"), "-"); label != "" {
			labels = append(labels, label)
		}
	}
	return strings.Join(labels, ".")
}
