package erasure

import (
	"context"
	"slices"
	"sync"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/writer"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// tagDigest stands for a tag, which may be personal data, wherever its erasure is recorded. tenant is empty for all tenants.
func tagDigest(codec *schema.Codec, tenant, tag string) string {
	return codec.Fingerprint("tag", tenant, tag)
}

// taggedUpTo has, by the digests of their tags, the last position that each of some erasures removes.
type taggedUpTo map[string]int64

func (t taggedUpTo) removes(codec *schema.Codec, e *schema.Entry) bool {
	return slices.ContainsFunc(e.Tags, func(tag string) bool {
		return e.Position <= t[tagDigest(codec, "", tag)] || e.Tenant != "" && e.Position <= t[tagDigest(codec, e.Tenant, tag)]
	})
}

// knownTags has, in memory only, the tags whose erasures callers are waiting for. An erasure that knows its tag
// uses the index. One that is resumed or repeated has only the digest, and reads all of the namespace's entries.
type knownTags struct{ byKey sync.Map }

func (k *knownTags) of(key Key) string {
	tag, _ := k.byKey.Load(key)
	text, _ := tag.(string)
	return text
}

// BeginTagErasure records that the events which have a tag now must go, those of one tenant if the scope names one.
// The tag is remembered until ctx ends, but the record is written even if that has.
func (s *Eraser) BeginTagErasure(ctx context.Context, of webhook.Scope, tag string) (Key, error) {
	key := Key{Scope: webhook.Scope{Namespace: of.Namespace}, Tag: tagDigest(s.db.Codec, of.Tenant, tag)}
	s.tags.byKey.Store(key, tag)
	context.AfterFunc(ctx, func() { s.tags.byKey.Delete(key) })
	return key, s.writer.LedgerTask(context.WithoutCancel(ctx), key.Scope, 4, func(t *writer.Txn, n *writer.NamespaceRow) error {
		e, err := s.nextRound(t, key, n, false)
		if err != nil {
			return err
		}
		if err := t.AddToLedger(of.Namespace, webhook.LedgerEntry{Kind: webhook.TagErasure, Subject: key.Tag}, n.Head); err != nil {
			return err
		}
		return t.Send(t.SQL.SaveErasure(&e)...)
	})
}

// eraseTag removes an erasure's events and their bytes, and marks it as done, unless it has been asked for again.
func (s *Eraser) eraseTag(ctx context.Context, e *Erasure) error {
	tag := s.tags.of(e.ErasureKey)
	which := selection{filter: schema.EntryFilter{MayHaveTag: tag}, upTo: e.UpTo, tagged: taggedUpTo{e.Tag: e.UpTo}}
	if _, err := s.eraseEvents(ctx, e.Scope, which); err != nil {
		return database.Unavailable(err)
	}
	if err := s.Scrub(ctx); err != nil {
		return err
	}
	return s.writer.Exec(ctx, e.Scope, 2, s.db.SQL.FinishErasure(e, s.db.Clock.Now()), s.db.SQL.DeleteFinishedErasure(e.ErasureKey))
}

// RepeatTags does again the erasures of tags among some entries of a ledger, in one read of the namespace's events.
// It keeps what was published later, and leaves scrubbing to its caller.
func (s *Eraser) RepeatTags(ctx context.Context, namespace string, entries []webhook.LedgerEntry) error {
	which := selection{tagged: taggedUpTo{}}
	for _, e := range entries {
		if e.Kind != webhook.TagErasure {
			continue
		}
		upTo, err := s.lastBefore(ctx, namespace, e)
		if err != nil {
			return err
		}
		which.tagged[e.Subject], which.upTo = upTo, max(which.upTo, upTo)
	}
	if which.upTo == 0 {
		return nil
	}
	_, err := s.eraseEvents(ctx, webhook.Scope{Namespace: namespace}, which)
	return err
}
