package telemetry

import (
	"math"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
)

var (
	storeSizeDesc = prometheus.NewDesc("entrega_store_size_bytes", "Disk that the store's data takes.", nil, nil)
	storeRoomDesc = prometheus.NewDesc("entrega_store_room_bytes", "How much the store can still grow; +Inf if no limit is known.", nil, nil)
)

func emitSpace(emit emitter, space store.Space) {
	room := math.Inf(1)
	if space.RoomKnown {
		room = float64(space.Room)
	}
	emit(storeSizeDesc, float64(space.Size))
	emit(storeRoomDesc, room)
}
