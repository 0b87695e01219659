package telemetry

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/encryption"
)

var encryptionDesc = prometheus.NewDesc("entrega_encryption_key_current",
	"1 if new rows are encrypted under the last of this replica's key files. The label names the file that the store needs.", []string{"key"}, nil)

func emitEncryption(emit emitter, status encryption.Status) {
	switch {
	case status.Current:
		emit(encryptionDesc, 1, status.File)
	case status.File != "":
		emit(encryptionDesc, 0, status.File)
	}
}
