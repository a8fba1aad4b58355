"""The formats' names. Light to import, so that the command line can list them."""

FILE_FORMATS = {"csv": ".csv", "gpkg": ".gpkg", "geojson": ".geojson", "openlabel": ".json"}
FOLDER_FORMATS = ("kitti", "labelcloud", "sustechpoints", "openpcdet")
EXPORT_FORMATS = (*FILE_FORMATS, *FOLDER_FORMATS)
IMPORT_FORMATS = (*EXPORT_FORMATS, "labelcloud-degrees", "labelcloud-radians")
