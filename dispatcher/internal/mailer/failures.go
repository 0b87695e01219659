package mailer

import (
	_ "embed"
	"encoding/json"
)

// failuresJSON has a cause and a remedy for each kind of failed attempt. The portal's bundle includes the same file,
// so that a customer reads the same words in both.
//
//go:embed failures.json
var failuresJSON []byte

// failures has its phrases by "cause." or "remedy." and a diagnosis.Code.
var failures = func() (phrases map[string]phrase) {
	if err := json.Unmarshal(failuresJSON, &phrases); err != nil {
		panic(err)
	}
	return phrases
}()
