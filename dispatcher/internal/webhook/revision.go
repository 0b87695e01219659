package webhook

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"time"
)

// Setting is one of an endpoint's settings as the audit trail shows it.
type Setting struct {
	Value json.RawMessage `json:"v,omitempty"`
	// Digest is set if Value leaves out part of the setting, and shows when that part changes.
	Digest string `json:"d,omitempty"`
}

// Digest stands for a value that the audit trail must not hold. The salt keeps equal values from showing.
func Digest(salt string, value []byte) string {
	sum := sha256.Sum256(append([]byte(salt), value...))
	return base64.RawURLEncoding.EncodeToString(sum[:9])
}

// Settings are an endpoint's spec, by the names that changes have.
type Settings map[string]Setting

// ChangesTo returns what differs in later settings.
func (s Settings) ChangesTo(later Settings) Changes {
	changes := Changes{}
	for _, side := range []Settings{s, later} {
		for key := range side {
			from, to := s[key], later[key]
			erased := from.Value == nil && from.Digest != ""
			if erased && from.Digest != to.erased(key).Digest || !erased && (from.Digest != to.Digest || !bytes.Equal(from.Value, to.Value)) {
				changes[key] = Change{From: from.Value, To: to.Value}
			}
		}
	}
	return changes
}

// Erase replaces all values but the impersonal ones with digests, which are enough to detect a later change.
func (s Settings) Erase() {
	for key, setting := range s {
		if setting.Value != nil && !slices.Contains(impersonalKeys, key) {
			s[key] = setting.erased(key)
		}
	}
}

func (s Setting) erased(key string) Setting {
	return Setting{Digest: Digest(key, slices.Concat(s.Value, []byte(s.Digest)))}
}

// Revision is an endpoint's object at one generation. The audit trail keeps the latest that it has
// recorded, so that a change gets one line however many replicas see it, and whenever they do.
type Revision struct {
	UID, EndpointID, Name, Tenant string
	Generation                    int64
	Deleted                       bool
	Settings                      Settings
	// Rotations are digests of the latest requests for a new secret, oldest first.
	Rotations []string
}

const rememberedRotations = 16

// UnknownActor has made a change that Kubernetes keeps no field manager for: a deletion, or the removal of a field.
const UnknownActor = "kubernetes:unknown"

// ObservedRevision is a revision as Kubernetes has shown it, with one rotation at most.
type ObservedRevision struct {
	Revision

	CreatedAt time.Time
	// Actors has the actor of each setting that has a field manager.
	Actors map[string]string
	// RotatedBy is empty if the rotation needs no line.
	RotatedBy string
	// DisabledReason is set if Entrega itself has disabled the endpoint.
	DisabledReason DisabledReason
	// Awaited are the actors whose changes REST may be about to record under its caller's name.
	Awaited []string
	// Overrules is a recorded generation that a later, live read has shown to be lost in a restore.
	Overrules int64
}

// Follow returns the lines that an observation adds, and the revision to keep. known is nil for an endpoint that
// has none yet, which gets no line if it is older than the audit trail. The revision is known if nothing is new.
func (s *ObservedRevision) Follow(known *Revision, trailBegan time.Time) ([]AuditLine, *Revision) {
	overruled := known != nil && known.Generation == s.Overrules
	next := s.Revision
	switch {
	case known != nil && known.Deleted && !overruled:
		return nil, known
	case s.Deleted:
		next.Settings, next.Rotations = nil, nil
		if known == nil {
			return nil, &next
		}
		next.Generation = max(next.Generation, known.Generation)
		return []AuditLine{s.line(UnknownActor, EndpointDeleted, known.Settings.ChangesTo(nil))}, &next
	case known == nil && s.CreatedAt.Before(trailBegan.Truncate(time.Second)):
		return nil, &next
	case known == nil || known.Deleted:
		return []AuditLine{s.line(s.actorOf("url"), EndpointCreated, Settings(nil).ChangesTo(s.Settings))}, &next
	}

	var lines []AuditLine
	changed := s.Generation > known.Generation || overruled
	if changed {
		lines = s.updates(known.Settings.ChangesTo(s.Settings))
	} else {
		next = *known
	}
	next.Rotations = known.Rotations
	if len(s.Rotations) > 0 && !slices.Contains(known.Rotations, s.Rotations[0]) {
		changed, next.Rotations = true, slices.Concat(known.Rotations[max(len(known.Rotations)-rememberedRotations+1, 0):], s.Rotations)
		if s.RotatedBy != "" {
			lines = append(lines, s.line(s.RotatedBy, SecretRotated, nil))
		}
	}
	if !changed {
		return nil, known
	}
	return lines, &next
}

// updates returns a line for each actor, since one observation may hold several changes.
func (s *ObservedRevision) updates(changes Changes) []AuditLine {
	var lines, disabled []AuditLine
	if active, ok := changes["active"]; ok && s.DisabledReason != "" {
		disabled = []AuditLine{s.line(s.actorOf("active"), EndpointAutoDisabled, Changes{"active": active}.With("disabledReason", nil, s.DisabledReason))}
		delete(changes, "active")
	}
	byActor := map[string]Changes{}
	for key, change := range changes {
		actor := s.actorOf(key)
		if byActor[actor] == nil {
			byActor[actor] = Changes{}
		}
		byActor[actor][key] = change
	}
	for _, actor := range slices.Sorted(maps.Keys(byActor)) {
		lines = append(lines, s.line(actor, EndpointUpdated, byActor[actor]))
	}
	return append(lines, disabled...)
}

func (s *ObservedRevision) actorOf(key string) string { return cmp.Or(s.Actors[key], UnknownActor) }

func (s *ObservedRevision) line(actor string, action Action, changes Changes) AuditLine {
	return AuditLine{Actor: actor, Action: action, Tenant: s.Tenant, EndpointID: s.EndpointID, Changes: changes}
}

// Awaits reports whether REST may be about to record one of the observation's lines itself.
func (s *ObservedRevision) Awaits(line AuditLine) bool { return slices.Contains(s.Awaited, line.Actor) }
