{{ include "entrega.file" (dict "root" $ "name" "dispatcher-service.yaml") }}
