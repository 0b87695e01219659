package v1

// SigningKeyType is the kind of key that signs an endpoint's requests.
//
// +kubebuilder:validation:Enum=HMAC;Ed25519
type SigningKeyType string

// The kinds of signing key.
const (
	SigningKeyHMAC    SigningKeyType = "HMAC"
	SigningKeyEd25519 SigningKeyType = "Ed25519"
)

// Signature is a signature header in a layout that receivers already check. Its templates may hold {id},
// {deliveryId}, {field}, {timestamp} and {timestampRFC3339}.
//
// +kubebuilder:validation:XValidation:rule="has(self.preset) || has(self.header)",message="needs a preset or a header"
type Signature struct {
	// Preset is a well-known layout. A field beside it overrides that part of it.
	// +kubebuilder:validation:Enum=stripe;github;shopify;slack;svix;convoy;outpost
	// +optional
	Preset string `json:"preset,omitempty"`

	// Header is the name of the header that carries the signature.
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:XValidation:rule="self.matches('^[-!#$%&*+.^_|~0-9A-Za-z]+$')",message="a header name must be 1 to 128 letters, digits or characters of -!#$%&*+.^_|~"
	// +kubebuilder:validation:XValidation:rule="!self.matches('(?i)^(content-(type|length|encoding)|host|connection|keep-alive|proxy-(authorization|connection)|te|trailer|transfer-encoding|upgrade|expect|webhook-(id|timestamp|signature)|x-joinotify-(delivery|timestamp|event|attempt|signature-256(-previous)?))$')",message="must not be a reserved header: Entrega's own (webhook-*, X-Joinotify-*), Content-Type, Content-Length, Content-Encoding, Host, Expect or a hop-by-hop header"
	// +optional
	Header string `json:"header,omitempty"`

	// Algorithm is the HMAC. The default is hmac-sha256.
	// +kubebuilder:validation:Enum=hmac-sha256;hmac-sha1;hmac-sha512
	// +optional
	Algorithm string `json:"algorithm,omitempty"`

	// Key says how the secret becomes the key: raw, the default, is the whole secret string, and base64 drops
	// whsec_ and decodes the rest.
	// +kubebuilder:validation:Enum=raw;base64
	// +optional
	Key string `json:"key,omitempty"`

	// Content is the template of what is signed, with {body} once. The default is "{body}".
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:XValidation:rule="self.matches('^([^{}]|[{](id|deliveryId|field|timestamp|timestampRFC3339)[}])*[{]body[}]([^{}]|[{](id|deliveryId|field|timestamp|timestampRFC3339)[}])*$')",message="must hold {body} once, and no other braces than those of {id}, {deliveryId}, {field}, {timestamp} and {timestampRFC3339}"
	// +optional
	Content string `json:"content,omitempty"`

	// Encoding is how the signature is written. The default is hex.
	// +kubebuilder:validation:Enum=hex;base64
	// +optional
	Encoding string `json:"encoding,omitempty"`

	// Item is the template of one secret's signature, with {signature} once. The default is "{signature}".
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:XValidation:rule="self.matches('^([^{}[:cntrl:]]|[{](id|deliveryId|field|timestamp|timestampRFC3339)[}])*[{]signature[}]([^{}[:cntrl:]]|[{](id|deliveryId|field|timestamp|timestampRFC3339)[}])*$')",message="must hold {signature} once, no control characters, and no other braces than those of {id}, {deliveryId}, {field}, {timestamp} and {timestampRFC3339}"
	// +optional
	Item string `json:"item,omitempty"`

	// Separator joins an item for each live secret during a rotation. Unset or empty, one secret signs at a time.
	// +kubebuilder:validation:MaxLength=8
	// +kubebuilder:validation:XValidation:rule="!self.matches('[[:cntrl:]]')",message="must not contain line breaks or other control characters"
	// +optional
	Separator *string `json:"separator,omitempty"`

	// Value is the template of the header's value, with {items} once. The default is "{items}".
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:XValidation:rule="self.matches('^([^{}[:cntrl:]]|[{](id|deliveryId|field|timestamp|timestampRFC3339)[}])*[{]items[}]([^{}[:cntrl:]]|[{](id|deliveryId|field|timestamp|timestampRFC3339)[}])*$')",message="must hold {items} once, no control characters, and no other braces than those of {id}, {deliveryId}, {field}, {timestamp} and {timestampRFC3339}; {signature} belongs in item"
	// +optional
	Value string `json:"value,omitempty"`

	// Headers are templates of further headers, such as a timestamp. They replace all of the preset's.
	// +kubebuilder:validation:MaxProperties=8
	// +kubebuilder:validation:XValidation:rule="self.all(name, name.matches('^[-!#$%&*+.^_|~0-9A-Za-z]{1,128}$'))",message="a header name must be 1 to 128 letters, digits or characters of -!#$%&*+.^_|~"
	// +kubebuilder:validation:XValidation:rule="self.all(name, !name.matches('(?i)^(content-(type|length|encoding)|host|connection|keep-alive|proxy-(authorization|connection)|te|trailer|transfer-encoding|upgrade|expect|webhook-(id|timestamp|signature)|x-joinotify-(delivery|timestamp|event|attempt|signature-256(-previous)?))$'))",message="must not set a reserved header: Entrega's own (webhook-*, X-Joinotify-*), Content-Type, Content-Length, Content-Encoding, Host, Expect or a hop-by-hop header"
	// +optional
	Headers map[string]HeaderTemplate `json:"headers,omitzero"`
}

// HeaderTemplate is the value of a header that goes with a signature.
//
// +kubebuilder:validation:MaxLength=256
// +kubebuilder:validation:XValidation:rule="self.matches('^([^{}[:cntrl:]]|[{](id|deliveryId|field|timestamp|timestampRFC3339)[}])*$')",message="must hold no control characters, and no other braces than those of {id}, {deliveryId}, {field}, {timestamp} and {timestampRFC3339}"
type HeaderTemplate string
