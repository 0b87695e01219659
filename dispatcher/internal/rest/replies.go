package rest

import "time"

type one[T any] struct {
	Data T `json:"data"`
}

type list[T any] struct {
	Data       []T     `json:"data" nullable:"false"`
	NextCursor *string `json:"nextCursor" doc:"Pass it as cursor to go on. Null at the end, except with order=asc."`
	HasMore    bool    `json:"hasMore"`
}

type errorReply struct {
	Error problem `json:"error"`
}

type problem struct {
	Type    string `json:"type" doc:"One word for the status code, such as invalid or not_found."`
	Message string `json:"message" doc:"Names the field and the cause."`
	// ReturnURL lets the portal lead back from a link that had expired before it was opened.
	ReturnURL string `json:"returnUrl,omitempty" doc:"Only for a token that had one, in the day after it has expired."`
}

type index struct {
	OpenAPI string `json:"openapi"`
}

func orNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// orEmpty makes a list that has nothing [], not null.
func orEmpty[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

// stamp always writes milliseconds, so that times sort as text. It is empty for the zero time.
func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02T15:04:05.000Z")
}
