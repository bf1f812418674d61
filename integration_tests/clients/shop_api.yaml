# A low-code source for the API in shop_api.py, with one stream for each mode that `sync` picks.
version: 6.0.0
type: DeclarativeSource
check: { type: CheckStream, stream_names: [customers] }

spec:
  type: Spec
  connection_specification:
    type: object
    properties:
      url: { type: string }
      api_key: { type: string, airbyte_secret: true }

definitions:
  retriever:
    type: SimpleRetriever
    requester:
      type: HttpRequester
      url: "{{ config['url'] }}/{{ parameters['name'] }}"
      authenticator: { type: BearerAuthenticator, api_token: "{{ config['api_key'] }}" }
    record_selector:
      type: RecordSelector
      extractor: { type: DpathExtractor, field_path: [rows] }
    paginator:
      type: DefaultPaginator
      page_token_option: { type: RequestOption, inject_into: request_parameter, field_name: page }
      pagination_strategy: { type: PageIncrement, page_size: 10, start_from_page: 1 }
  cursor:
    type: DatetimeBasedCursor
    cursor_field: updated_at
    datetime_format: "%Y-%m-%dT%H:%M:%SZ"
    start_datetime: "2020-01-01T00:00:00Z"
    start_time_option: { type: RequestOption, inject_into: request_parameter, field_name: after }
  schema:
    type: InlineSchemaLoader
    schema:
      type: object
      properties:
        id: { type: integer }
        label: { type: string }
        updated_at: { type: string, format: date-time }

streams:
  - type: DeclarativeStream
    name: customers
    $parameters: { name: customers }
    retriever: { $ref: "#/definitions/retriever" }
    schema_loader: { $ref: "#/definitions/schema" }
  - type: DeclarativeStream
    name: orders
    $parameters: { name: orders }
    primary_key: id
    retriever: { $ref: "#/definitions/retriever" }
    incremental_sync: { $ref: "#/definitions/cursor" }
    schema_loader: { $ref: "#/definitions/schema" }
  - type: DeclarativeStream
    name: events
    $parameters: { name: events }
    retriever: { $ref: "#/definitions/retriever" }
    incremental_sync: { $ref: "#/definitions/cursor" }
    schema_loader: { $ref: "#/definitions/schema" }
