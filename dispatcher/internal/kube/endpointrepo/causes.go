package endpointrepo

import (
	"regexp"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// limitCauses are the API server's sentences for a limit of the schema. It gives the number in no other form.
var limitCauses = []struct {
	sentence *regexp.Regexp
	code     webhook.Code
	before   string
	after    string
}{
	{regexp.MustCompile(`in body should be greater than or equal to (\S+)$`), webhook.CodeTooSmall, "must be at least ", ""},
	{regexp.MustCompile(`in body should be less than or equal to (\S+)$`), webhook.CodeTooLarge, "must be at most ", ""},
	{regexp.MustCompile(`^Too long: may not be \w+ than (\d+)`), webhook.CodeTooLong, "is longer than ", " characters"},
	{regexp.MustCompile(`^Too many: .*at most (\d+)`), webhook.CodeTooMany, "must have at most ", " items"},
}

// causePrefix is the kind of cause and the value, which may be a URL. schemaPath is the field again, as Kubernetes names it.
var (
	causePrefix = regexp.MustCompile(`^(?:Invalid|Unsupported) value: (?:(?:"(?:[^"\\]|\\.)*"|[-\d.]+|null): )?`)
	schemaPath  = regexp.MustCompile(`^spec\.\S+ in body `)
)

// refusalOfCauses words the API server's refusal of a spec with REST's names for fields. The code is the first cause's.
func refusalOfCauses(causes []metav1.StatusCause) error {
	refusal := &webhook.Error{Kind: webhook.Invalid}
	var messages []string
	for _, cause := range causes {
		field, inSpec := strings.CutPrefix(cause.Field, "spec.")
		if !inSpec && len(causes) > 1 {
			continue
		}
		words, code, limit := describeCause(cause)
		if messages == nil {
			refusal.Code, refusal.Limit = code, limit
		}
		messages = append(messages, strings.Replace(field, "displayName", "name", 1)+": "+words)
	}
	refusal.Message = strings.Join(messages, "; ")
	return refusal
}

func describeCause(cause metav1.StatusCause) (words string, code webhook.Code, limit *int) {
	if cause.Type == metav1.CauseTypeFieldValueRequired {
		return "is required", webhook.CodeRequired, nil
	}
	words = causePrefix.ReplaceAllString(cause.Message, "")
	for _, known := range limitCauses {
		if match := known.sentence.FindStringSubmatch(words); match != nil {
			// A large limit is written as 1e+06.
			if number, err := strconv.ParseFloat(match[1], 64); err == nil {
				return known.before + strconv.Itoa(int(number)) + known.after, known.code, new(int(number))
			}
		}
	}
	return strings.Replace(schemaPath.ReplaceAllString(words, ""), "supported values:", "must be one of", 1), "", nil
}
