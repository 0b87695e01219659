package service

import "github.com/entrega-dev/entrega/dispatcher/internal/service/publishing"

// SourceMessage and SourceTotals are in publishing.
type (
	SourceMessage = publishing.SourceMessage
	SourceTotals  = publishing.SourceTotals
)
