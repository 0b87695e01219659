package historyapi

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	operator "k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/warning"

	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	maxPage        = 500
	nameField      = "metadata.name"
	namespaceField = "metadata.namespace"
)

// selectable refuses a selector's field unless it is among known.
func selectable(known fields.Set) runtime.FieldLabelConversionFunc {
	return func(field, value string) (string, string, error) {
		if !known.Has(field) {
			return "", "", fmt.Errorf("%q is not a field selector here; use %s", field, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		}
		if field != phaseField {
			return field, value, nil
		}
		phase, ok := phases[webhook.Status(strings.ToLower(value))]
		if !ok {
			return "", "", fmt.Errorf("%s must be Pending, Succeeded or Failed, not %q", phaseField, value)
		}
		return field, string(phase), nil
	}
}

// selection is a list request. Its exact matches go to the store, and the whole selector then judges
// each page, which may come out short.
type selection struct {
	selector fields.Selector
	scope    webhook.Scope
	limit    int
	cursor   string
	// unpaged is true if the caller asked for everything, and so may not look for a continue token.
	unpaged bool
}

// newSelection returns false if nothing can match: records have no labels.
func newSelection(ctx context.Context, options *internalversion.ListOptions) (selection, bool) {
	scope := webhook.Scope{Namespace: request.NamespaceValue(ctx)}
	s := selection{selector: options.FieldSelector, scope: scope, limit: maxPage, cursor: options.Continue, unpaged: options.Limit <= 0}
	if s.selector == nil {
		s.selector = fields.Everything()
	}
	if !s.unpaged {
		s.limit = int(min(options.Limit, maxPage))
	}
	if scope.Namespace == "" {
		s.scope.Namespace = s.exact(namespaceField)
	}
	return s, options.LabelSelector == nil || options.LabelSelector.Matches(labels.Set{})
}

func (s *selection) exact(field string) string {
	value, _ := s.selector.RequiresExactMatch(field)
	return value
}

// matches judges a record as the selector would, but takes a value of spec.field as a pattern.
func (s *selection) matches(record fields.Set) bool {
	for _, r := range s.selector.Requirements() {
		equal := record[r.Field] == r.Value
		if r.Field == "spec.field" {
			equal = webhook.FieldPattern(r.Value).Matches(record[r.Field])
		}
		if equal == (r.Operator == operator.NotEquals) {
			return false
		}
	}
	return true
}

// named emits the one record that a selector on the name allows.
func named[T any](emit admission.Emit[T], item T, err error) error {
	switch {
	case webhook.KindOf(err) == webhook.NotFound:
		return nil
	case err != nil:
		return err
	default:
		return emit([]T{item})
	}
}

func (s *selection) listMeta(ctx context.Context, end admission.PageEnd) metav1.ListMeta {
	if end.HasMore && s.unpaged {
		warning.AddWarning(ctx, "", "the list is cut short; set limit, and follow metadata.continue for the rest")
	}
	return metav1.ListMeta{Continue: end.NextCursor}
}

func age(created metav1.Time) string { return duration.HumanDuration(time.Since(created.Time)) }

// columns makes text columns. Those in wide show only with -o wide.
func columns(always, wide []string) []metav1.TableColumnDefinition {
	definitions := []metav1.TableColumnDefinition{{Name: "Name", Type: "string", Format: "name"}}
	for priority, names := range [][]string{always, wide} {
		for _, name := range names {
			definitions = append(definitions, metav1.TableColumnDefinition{Name: name, Type: "string", Priority: int32(priority)})
		}
	}
	return definitions
}

// cell quotes users' text if it holds anything, such as a bidi control, that a terminal would act on.
func cell(text string) string {
	switch {
	case text == "":
		return "<none>"
	case strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsGraphic(r) }):
		return strconv.QuoteToGraphic(text)
	default:
		return text
	}
}
