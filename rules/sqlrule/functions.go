package sqlrule

import (
	"strings"
	"sync"

	"toolgate/config"
)

// pure holds, by dialect, the built-in functions that change nothing, wait for nothing and read no
// file or table. Each list has only that database's own: any other name could be a user's function.
var pure = sync.OnceValue(func() map[config.Dialect]map[string]bool {
	sets := map[config.Dialect]map[string]bool{}
	for dialect, own := range map[config.Dialect]string{config.Postgres: purePostgres, config.MySQL: pureMySQL, config.SQLite: pureSQLite} {
		sets[dialect] = map[string]bool{}
		for name := range strings.FieldsSeq(pureEverywhere + own) {
			sets[dialect][name] = true
		}
	}
	return sets
})

const pureEverywhere = `
	count sum avg min max row_number rank dense_rank percent_rank cume_dist ntile lag lead first_value last_value nth_value
	abs ceil ceiling floor round sign sqrt exp ln log log10 mod pi pow power degrees radians sin cos tan asin acos atan atan2
	lower upper length octet_length ltrim rtrim replace substr substring concat concat_ws format date json_object
`

const purePostgres = `
	array_agg string_agg bool_and bool_or every bit_and bit_or bit_xor any_value mode percentile_cont percentile_disc
	stddev stddev_pop stddev_samp variance var_pop var_samp corr covar_pop covar_samp regr_slope regr_intercept regr_r2
	cbrt div gcd lcm trunc scale width_bucket random gen_random_uuid num_nulls num_nonnulls
	ascii bit_length btrim char_length character_length chr initcap left right lpad rpad repeat reverse position overlay strpos
	split_part starts_with translate normalize is_normalized quote_ident quote_literal quote_nullable to_hex encode decode
	convert_from convert_to md5 sha224 sha256 sha384 sha512 like_escape similar_to_escape string_to_array string_to_table
	regexp_count regexp_instr regexp_like regexp_match regexp_matches regexp_replace regexp_split_to_array regexp_split_to_table regexp_substr
	now clock_timestamp statement_timestamp transaction_timestamp age date_bin date_part date_trunc extract isfinite overlaps timezone
	justify_days justify_hours justify_interval make_date make_interval make_time make_timestamp make_timestamptz
	to_char to_date to_number to_timestamp
	array_append array_cat array_dims array_length array_lower array_upper array_position array_positions array_prepend array_remove
	array_replace array_to_string cardinality unnest generate_series generate_subscripts
	daterange int4range int8range numrange tsrange tstzrange isempty
	to_json to_jsonb row_to_json array_to_json json_agg jsonb_agg json_object_agg jsonb_object_agg jsonb_object
	json_build_array jsonb_build_array json_build_object jsonb_build_object json_array_length jsonb_array_length
	json_array_elements jsonb_array_elements json_array_elements_text jsonb_array_elements_text json_each jsonb_each
	json_each_text jsonb_each_text json_extract_path jsonb_extract_path json_extract_path_text jsonb_extract_path_text
	json_object_keys jsonb_object_keys json_typeof jsonb_typeof json_strip_nulls jsonb_strip_nulls json_to_record jsonb_to_record
	json_to_recordset jsonb_to_recordset jsonb_set jsonb_insert jsonb_pretty
	jsonb_path_exists jsonb_path_match jsonb_path_query jsonb_path_query_array jsonb_path_query_first
	to_tsvector to_tsquery plainto_tsquery phraseto_tsquery websearch_to_tsquery ts_rank ts_rank_cd ts_headline setweight
	version current_database current_schema current_schemas pg_typeof pg_size_pretty format_type obj_description col_description
	pg_relation_size pg_table_size pg_indexes_size pg_total_relation_size pg_database_size
	pg_tablespace_size pg_column_size pg_size_bytes shobj_description current_setting pg_backend_pid pg_postmaster_start_time pg_conf_load_time
	pg_is_in_recovery pg_blocking_pids pg_encoding_to_char pg_client_encoding inet_client_addr inet_client_port inet_server_addr inet_server_port
	pg_get_indexdef pg_get_constraintdef pg_get_viewdef pg_get_triggerdef pg_get_ruledef pg_get_expr pg_get_functiondef pg_get_function_arguments
	pg_get_function_identity_arguments pg_get_function_result pg_get_partkeydef pg_get_statisticsobjdef pg_get_serial_sequence pg_get_userbyid pg_get_keywords
	pg_table_is_visible pg_type_is_visible pg_function_is_visible pg_partition_tree pg_partition_root pg_partition_ancestors pg_options_to_table
	to_regclass to_regtype to_regproc to_regprocedure to_regnamespace to_regrole pg_has_role aclexplode acldefault oidvectortypes pg_collation_for
	has_table_privilege has_column_privilege has_any_column_privilege has_schema_privilege has_database_privilege has_function_privilege has_sequence_privilege
	pg_current_wal_lsn pg_last_wal_receive_lsn pg_last_wal_replay_lsn pg_last_xact_replay_timestamp pg_wal_lsn_diff
	regr_count regr_avgx regr_avgy regr_sxx regr_sxy regr_syy factorial min_scale trim_scale cot sinh cosh tanh asinh acosh atanh
	sind cosd tand asind acosd atand atan2d bit_count get_bit get_byte to_ascii unistr parse_ident convert timeofday
	array_fill array_ndims trim_array enum_range enum_first enum_last range_agg range_intersect_agg range_merge lower_inc upper_inc lower_inf upper_inf
	json_populate_record jsonb_populate_record json_populate_recordset jsonb_populate_recordset jsonb_set_lax jsonb_exists jsonb_exists_any jsonb_exists_all
	host hostmask netmask network masklen set_masklen broadcast abbrev family point box circle polygon area center
	strip numnode querytree tsvector_to_array array_to_tsvector ts_delete ts_filter xpath xpath_exists xmlagg xmlexists
	date_add date_subtract array_sample array_shuffle array_sort array_reverse random_normal to_bin to_oct erf erfc uuidv4 uuidv7
	jsonb_path_exists_tz jsonb_path_match_tz jsonb_path_query_tz jsonb_path_query_array_tz jsonb_path_query_first_tz pg_input_is_valid
	current_query txid_current_snapshot pg_current_snapshot pg_tablespace_location pg_get_function_sqlbody pg_index_column_has_property
	pg_stat_get_live_tuples pg_stat_get_dead_tuples pg_relation_is_publishable pg_get_statisticsobjdef_columns
	text int2 int4 int8 float4 float8 bool timestamptz
`

// Vitess gives many more built-ins, such as the aggregates and JSON functions, syntax of their own.
const pureMySQL = `
	if ifnull nullif coalesce isnull greatest least log2 cot truncate rand conv crc32 bit_count
	ascii bin oct ord hex unhex bit_length char_length character_length lcase ucase left right mid lpad rpad repeat reverse space
	instr field elt find_in_set strcmp soundex quote substring_index to_base64 from_base64 md5 sha1 sha2 uuid bin_to_uuid uuid_to_bin
	now curdate curtime current_date current_time current_timestamp utc_date utc_time utc_timestamp unix_timestamp from_unixtime
	time timestamp year quarter month monthname week weekday weekofyear yearweek day dayname dayofmonth dayofweek dayofyear
	hour minute second microsecond last_day datediff timediff addtime subtime date_format time_format str_to_date convert_tz
	makedate maketime to_days from_days to_seconds time_to_sec sec_to_time inet_aton inet_ntoa inet6_aton inet6_ntoa
	version database schema user current_user charset collation
	adddate subdate date_add date_sub period_add period_diff get_format sysdate localtime localtimestamp sha format_bytes make_set export_set
	is_uuid is_ipv4 is_ipv6 coercibility connection_id session_user system_user current_role found_rows row_count grouping
	compress uncompress uncompressed_length st_x st_y st_astext st_geomfromtext st_distance st_distance_sphere st_contains st_within st_intersects
`

// The last line is full-text search's. Table-valued functions are in sqlitewalk.go.
const pureSQLite = `
	total group_concat string_agg if iif ifnull coalesce nullif typeof likely unlikely likelihood random randomblob zeroblob
	log2 trunc sinh cosh tanh asinh acosh atanh char hex unhex instr printf quote trim unicode unistr soundex like glob
	time datetime julianday strftime unixepoch timediff changes total_changes last_insert_rowid sqlite_version sqlite_source_id
	sqlite_compileoption_get sqlite_compileoption_used unistr_quote
	json json_array json_array_length json_extract json_insert json_patch json_pretty json_quote json_remove json_replace json_set
	json_type json_valid json_error_position json_group_array json_group_object
	jsonb jsonb_array jsonb_object jsonb_extract jsonb_insert jsonb_patch jsonb_remove jsonb_replace jsonb_set jsonb_group_array jsonb_group_object
	match bm25 highlight snippet
`
