// Command printopenapi prints docs/openapi.json, which is what GET /openapi.json answers.
package main

import (
	"encoding/json"
	"log"
	"os"

	"github.com/entrega-dev/entrega/dispatcher/internal/rest"
)

func main() {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", " ")
	if err := encoder.Encode(rest.Document("unreleased")); err != nil {
		log.Fatal(err)
	}
}
