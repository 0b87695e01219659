package dispatcher

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/encryption"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/retention"
	"github.com/entrega-dev/entrega/internal/sleep"
)

// keyRefreshTimeout also makes PostgreSQL end the transaction of a replica that has frozen in it.
const keyRefreshTimeout = 10 * time.Second

// checkKeyFiles lets a mistake in the files stop a start before the store is opened.
func checkKeyFiles(dir string) error {
	if dir == "" {
		return nil
	}
	if err := encryption.CheckDirectory(dir); err != nil {
		return fmt.Errorf("--encryption-keys: %w", err)
	}
	return nil
}

// keepKeys follows the key files and the peers' rotations until ctx ends. It calls fail
// if the store has come to need a key that this replica lacks.
func (d *dispatcher) keepKeys(ctx context.Context, keeper *encryption.Keeper, fail context.CancelCauseFunc) {
	if d.EncryptionKeys == "" && !d.database.postgres {
		return
	}
	logThrottle := rate.Sometimes{Interval: 30 * time.Second}
	for logged := (encryption.Status{}); ctx.Err() == nil; sleep.For(ctx, encryption.RefreshEvery) {
		bounded, cancel := context.WithTimeout(ctx, keyRefreshTimeout)
		err := keeper.Refresh(bounded)
		cancel()
		if lacking, is := errors.AsType[*encryption.KeyError](err); is && lacking.Fatal {
			fail(lacking)
			return
		}
		switch status := keeper.Status(); {
		case err != nil && d.EncryptionKeys != "" && ctx.Err() == nil:
			logThrottle.Do(func() { d.Logger.Error(err, "The encryption keys could not be refreshed; those in memory stay in use") })
		case err == nil && status != logged:
			logged = status
			logKeyStatus(d.Logger, status)
		}
	}
}

func logKeyStatus(log logr.Logger, status encryption.Status) {
	if status.Current {
		log.Info("New rows are encrypted", "key", status.File)
	} else {
		log.Info("A key comes into use once every replica has it", "key", status.File)
	}
}

// EncryptStore encrypts the rows that a store has from before its dispatchers were given keys, and returns how many events
// and attempts those were. The store may be in use, and a run that was stopped may be repeated.
func EncryptStore(ctx context.Context, database, keys string, progress func(events, attempts int)) (events, attempts int, err error) {
	if keys == "" {
		return 0, 0, errors.New("--encryption-keys is required: name the dispatchers' directory of keys")
	}
	err = withStore(ctx, database, keys, func(s *store.Store) error {
		// Encryption may have begun a moment ago, and a replica writes plain rows until its next refresh.
		sleep.For(ctx, 2*encryption.RefreshEvery)
		converted, err := s.Encrypter.Convert(ctx, func(soFar encryption.Converted, worked time.Duration) {
			progress(soFar.Events, soFar.Attempts)
			retention.Throttle(worked)
		})
		events, attempts = converted.Events, converted.Attempts
		if err != nil {
			return err
		}
		return s.Eraser.Scrub(ctx)
	})
	return events, attempts, err
}
