package payloadschema

import (
	"errors"
	"fmt"
	"math"
)

// These bound the time and memory that the library takes to compile a schema.
const (
	maxBytes = 256 << 10
	// The library's time grows with the square of the parts.
	maxParts   = 10_000
	maxNesting = 100
	// The library keeps the whole address of each subschema and of each mistake.
	maxPathBytes = 8 << 20
	// For each target of a $ref, and for each $id, the library may go through all the parts.
	maxAddressWork = 3_000_000
)

// dimensions are the measures of a document that the limits apply to.
type dimensions struct {
	parts, pathBytes, ids int
	targets               map[string]struct{}
}

func checkLimits(doc map[string]any) error {
	d := dimensions{parts: 1, targets: map[string]struct{}{}}
	if err := d.measure(doc, "", 0, 0); err != nil {
		return err
	}
	if addresses := len(d.targets) + d.ids; addresses*d.parts > maxAddressWork {
		return fmt.Errorf("its %d different $refs and $ids, times its %d objects and booleans, are over the limit of %d", addresses, d.parts, maxAddressWork)
	}
	return nil
}

// measure takes the key of a value, or of the list that holds it, and the length of its path.
func (d *dimensions) measure(value any, key string, nesting, path int) error {
	// stepBytes is what each step of a path takes beside its name.
	const stepBytes = 4
	d.pathBytes += path
	switch {
	case d.parts > maxParts || nesting > maxNesting:
		return fmt.Errorf("is over the limit of %d objects and booleans, nested %d deep", maxParts, maxNesting)
	case d.pathBytes > maxPathBytes:
		return fmt.Errorf("the paths to its values are over the limit of %d MiB together; use shorter keys and $ids, or less nesting", maxPathBytes>>20)
	}
	switch v := value.(type) {
	case map[string]any:
		if id, has := v["$id"].(string); has {
			d.ids, path = d.ids+1, path+len(id)
		}
		for name, item := range v {
			d.count(item, false)
			if err := d.measure(item, name, nesting+1, path+stepBytes+len(name)); err != nil {
				return err
			}
		}
	case []any:
		for _, item := range v {
			d.count(item, listsSchemas(key))
			if err := d.measure(item, "", nesting+1, path+stepBytes); err != nil {
				return err
			}
		}
	case string:
		if key == "$ref" || key == "$dynamicRef" {
			d.targets[v] = struct{}{}
		}
	case float64:
		if math.IsInf(v, 0) {
			return errors.New("holds a number that is out of range")
		}
	}
	return nil
}

// count takes anything for a part where a schema belongs, since the library then keeps several errors for it.
func (d *dimensions) count(value any, inPlaceOfSchema bool) {
	_, isObject := value.(map[string]any)
	if _, isBool := value.(bool); isObject || isBool || inPlaceOfSchema {
		d.parts++
	}
}

func listsSchemas(keyword string) bool {
	return keyword == "allOf" || keyword == "anyOf" || keyword == "oneOf" || keyword == "prefixItems" || keyword == "items"
}
