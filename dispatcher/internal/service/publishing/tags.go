package service

import (
	"fmt"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// tagsFault says, with the field's name, why a publisher's tags are refused. It is empty if they are not.
func tagsFault(tags []string) string {
	if len(tags) > webhook.MaxTags {
		return fmt.Sprintf("tags: may hold %d tags at most", webhook.MaxTags)
	}
	for i, tag := range tags {
		if fault := tagFault(tag); fault != "" {
			return fmt.Sprintf("tags[%d]: %s", i, fault)
		}
	}
	return ""
}

func tagFault(tag string) string {
	if tag == "" {
		return "is empty"
	}
	return textFault(tag, maxNameChars)
}
