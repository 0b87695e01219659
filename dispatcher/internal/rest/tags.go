package rest

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// tagList is a publisher's tags. It keeps one more than are allowed, which is enough for them to be
// refused: a body of empty strings would otherwise take many times the memory that it is charged.
type tagList []string

func (l *tagList) decode(name string, text []byte) error {
	var elements [webhook.MaxTags + 1]json.RawMessage
	if json.Unmarshal(text, &elements) != nil {
		return webhook.Errorf(webhook.Invalid, "%s: must be an array of strings", name)
	}
	for i := 0; i < len(elements) && elements[i] != nil; i++ {
		*l = append(*l, "")
		if err := decodeValue(fmt.Sprintf("%s[%d]", name, i), elements[i], reflect.ValueOf(&(*l)[i]).Elem()); err != nil {
			return err
		}
	}
	return nil
}

// splitTags reads tags that have commas between them.
func splitTags(text string) (l tagList) {
	for tag := range strings.SplitSeq(text, ",") {
		if tag = strings.TrimSpace(tag); tag != "" && len(l) <= webhook.MaxTags {
			l = append(l, tag)
		}
	}
	return l
}
