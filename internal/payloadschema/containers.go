package payloadschema

import (
	"fmt"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// checkObject takes the object twice, so that passing it on allocates nothing. So does checkArray.
func (c *checker) checkObject(s *jsonschema.Schema, value any, object map[string]any, seen evaluated) {
	outer := seen
	if s.UnevaluatedProperties != nil {
		seen = evaluated{}
	}
	c.checkCount(len(object), s.MinProperties, s.MaxProperties, "keys")
	c.checkRequired(object, s.Required, "")
	if s.Properties != nil || s.PatternProperties != nil || s.AdditionalProperties != nil || s.PropertyNames != nil {
		additional := asSchema(s.AdditionalProperties)
		c.eachMember(object, func(key string, item any) { c.checkMember(s, additional, key, item, seen) })
	}
	if n := len(s.Dependencies) + len(s.DependentRequired) + len(s.DependentSchemas); n > 0 {
		c.eachMember(object, func(key string, _ any) {
			required, _ := s.Dependencies[key].([]string)
			c.checkRequired(object, required, key)
			c.checkRequired(object, s.DependentRequired[key], key)
			c.check(asSchema(s.Dependencies[key]), value, seen)
			c.check(s.DependentSchemas[key], value, seen)
		})
	}
	c.checkInPlace(s, value, seen)
	if s.UnevaluatedProperties != nil {
		c.eachMember(object, func(key string, item any) {
			if _, done := seen[keyPart(key)]; !done {
				c.checkPart(s.UnevaluatedProperties, keyPart(key), item)
			}
			outer.add(keyPart(key))
		})
	}
}

// eachMember goes in the order of the keys while it explains, so that one payload always gets the same words.
func (c *checker) eachMember(object map[string]any, visit func(key string, item any)) {
	if c.stopped() || !c.spend(len(object)) {
		return
	}
	if !c.explains {
		for key, item := range object {
			if !c.spend(len(key)/bytesPerStep) || c.stopped() {
				return
			}
			visit(key, item)
		}
		return
	}
	c.spend(len(object))
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if !c.spend(len(key)/bytesPerStep) || c.stopped() {
			return
		}
		visit(key, object[key])
	}
}

func (c *checker) checkMember(s, additional *jsonschema.Schema, key string, item any, seen evaluated) {
	at := keyPart(key)
	named, applied := s.Properties[key]
	if applied {
		c.checkPart(named, at, item)
	}
	for keys, sub := range s.PatternProperties {
		match := c.matches(keys, key)
		if match == yes {
			c.checkPart(sub, at, item)
		}
		applied = applied || match != no
	}
	if !applied && additional != nil {
		applied = true
		c.checkPart(additional, at, item)
	}
	if applied {
		seen.add(at)
	}
	if s.PropertyNames != nil && c.try(s.PropertyNames, key, nil) == no {
		c.failAt(at, func() string { return "is a key that propertyNames does not allow" })
	}
}

func (c *checker) checkRequired(object map[string]any, required []string, because string) {
	for _, key := range required {
		if c.stopped() || !c.spend(1+len(key)/bytesPerStep) {
			return
		}
		if _, has := object[key]; !has {
			c.failAt(keyPart(key), func() string {
				if because != "" {
					return fmt.Sprintf("is required with %.60q", because)
				}
				return "is required"
			})
		}
	}
}

func (c *checker) failAt(at part, message func() string) {
	c.path = append(c.path, at)
	c.fail(message)
	c.path = c.path[:len(c.path)-1]
}

func (c *checker) checkArray(s *jsonschema.Schema, value any, array []any, seen evaluated) {
	outer := seen
	if s.UnevaluatedItems != nil {
		seen = evaluated{}
	}
	c.checkCount(len(array), s.MinItems, s.MaxItems, "items")
	prefix, rest := itemSchemas(s)
	for i := 0; i < len(array) && (i < len(prefix) || rest != nil) && !c.stopped(); i++ {
		sub := rest
		if i < len(prefix) {
			sub = prefix[i]
		}
		c.checkPart(sub, part{index: i}, array[i])
		seen.add(part{index: i})
	}
	if s.Contains != nil {
		c.checkContains(s, array, seen)
	}
	if s.UniqueItems {
		c.checkUnique(array)
	}
	c.checkInPlace(s, value, seen)
	if s.UnevaluatedItems != nil && c.spend(len(array)) {
		for i := 0; i < len(array) && !c.stopped(); i++ {
			if _, done := seen[part{index: i}]; !done {
				c.checkPart(s.UnevaluatedItems, part{index: i}, array[i])
			}
			outer.add(part{index: i})
		}
	}
}

func (c *checker) checkContains(s *jsonschema.Schema, array []any, seen evaluated) {
	found, least := tally{}, 1
	for i := 0; i < len(array) && !c.stopped(); i++ {
		fits := c.try(s.Contains, array[i], nil)
		found.add(fits)
		if fits != no && s.DraftVersion >= 2020 {
			seen.add(part{index: i})
		}
	}
	if s.MinContains != nil {
		least = *s.MinContains
	}
	const unit = `items that fit "contains"`
	c.checkCount(found.possibly, &least, nil, unit)
	c.checkCount(found.surely, nil, s.MaxContains, unit)
}

func (c *checker) checkUnique(array []any) {
	if len(array) < 2 || c.stopped() || !c.spend(4*len(array)) {
		return
	}
	// Different items with one hash take the next free place.
	indexes := make(map[uint64]int, len(array))
	for i := 0; i < len(array) && !c.stopped(); i++ {
		for hash := c.hash(array[i]); c.spend(1); hash++ {
			earlier, taken := indexes[hash]
			if !taken {
				indexes[hash] = i
				break
			}
			if c.equal(array[i], array[earlier]) {
				c.failAt(part{index: i}, func() string { return fmt.Sprintf("must not repeat item %d", earlier) })
				return
			}
		}
	}
}
