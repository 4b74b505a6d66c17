"""Writes a session as classic CT images, one series for each scan."""

from collections.abc import Iterator
from datetime import UTC
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid
from pydicom.valuerep import DSfloat

from qadaemon.model.session import Session, Volume

_INTERCEPT_HU = -1024
_PADDING = -2000
_CTDI_PHANTOMS = {160: ("113690", "IEC Head Dosimetry Phantom"), 320: ("113691", "IEC Body Dosimetry Phantom")}


def write_session(session: Session, folder: Path) -> list[Path]:
    """Write one file an image into ``folder``, which may hold other sessions."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for dataset in datasets_of(session):
        paths.append(folder / f"{dataset.SOPInstanceUID}.dcm")
        dataset.save_as(paths[-1], enforce_file_format=True)
    return paths


def datasets_of(session: Session) -> Iterator[Dataset]:
    """The session's images, by scan and then by slice, rounded to whole HU."""
    study_uid = generate_uid()
    for number, scan in enumerate(session.scans, start=1):
        shared = _session_tags(session) | _scan_tags(scan)
        shared |= {"StudyInstanceUID": study_uid, "SeriesNumber": number, "AcquisitionNumber": number}
        stored = np.where(scan.in_field, np.rint(scan.hu) - _INTERCEPT_HU, _PADDING).astype("<i2")
        for index, z_mm in enumerate(scan.z_mm):
            dataset = Dataset()
            for keyword, value in shared.items():
                if value is not None:
                    setattr(dataset, keyword, value)
            dataset.SOPInstanceUID = generate_uid()
            dataset.InstanceNumber = index + 1
            dataset.ImagePositionPatient = [_decimal(mm) for mm in (scan.grid.x_mm[0], scan.grid.y_mm[0], z_mm)]
            dataset.SliceLocation = _decimal(z_mm)
            dataset.add_new("PixelPaddingValue", "SS", _PADDING)
            dataset.add_new("PixelData", "OW", stored[index].tobytes())
            dataset.file_meta = FileMetaDataset()
            dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
            yield dataset


def _session_tags(session: Session) -> dict[str, Any]:
    scanner, protocol = session.scanner, session.protocol
    return {
        "SOPClassUID": CTImageStorage,
        "SpecificCharacterSet": "ISO_IR 192",
        "Modality": "CT",
        "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
        "PatientName": "Phantom^Simulated",
        "PatientID": "SIMULATED",
        "PatientPosition": "HFS",
        "Manufacturer": scanner.maker,
        "ManufacturerModelName": scanner.model,
        "DeviceSerialNumber": scanner.serial,
        "StationName": scanner.station,
        "SoftwareVersions": session.software,
        "KVP": _decimal(protocol.kv),
        "XRayTubeCurrent": protocol.tube_current_ma and round(protocol.tube_current_ma),
        "ExposureModulationType": protocol.modulation or "NONE",
        "RevolutionTime": protocol.rotation_s,
        "TotalCollimationWidth": protocol.collimation_mm,
        "SpiralPitchFactor": protocol.pitch,
        "SliceThickness": _decimal(protocol.thickness_mm),
        "ReconstructionDiameter": _decimal(protocol.fov_mm),
        "ConvolutionKernel": protocol.kernel,
        "ReconstructionAlgorithm": protocol.algorithm or None,
    }


def _scan_tags(scan: Volume) -> dict[str, Any]:
    moment = scan.acquired_at.astimezone(UTC)
    day, time = f"{moment:%Y%m%d}", f"{moment:%H%M%S}"
    return {
        "SeriesInstanceUID": generate_uid(),
        "StudyDate": day,
        "StudyTime": time,
        "AcquisitionDate": day,
        "AcquisitionTime": time,
        "TimezoneOffsetFromUTC": "+0000",
        "Exposure": scan.exposure_mas and round(scan.exposure_mas),
        "CTDIvol": scan.ctdi_vol_mgy,
        "CTDIPhantomTypeCodeSequence": [_ctdi_phantom(scan.ctdi_phantom_mm)] if scan.ctdi_phantom_mm else None,
        "DataCollectionCenterPatient": [*scan.axis_mm, 0.0] if scan.axis_mm else None,
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "PixelSpacing": [_decimal(scan.grid.dy_mm), _decimal(scan.grid.dx_mm)],
        "Rows": scan.grid.rows,
        "Columns": scan.grid.columns,
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "PixelRepresentation": 1,
        "RescaleIntercept": _INTERCEPT_HU,
        "RescaleSlope": 1,
    }


def _ctdi_phantom(diameter_mm: int) -> Dataset:
    code = Dataset()
    code.CodeValue, code.CodeMeaning = _CTDI_PHANTOMS[diameter_mm]
    code.CodingSchemeDesignator = "DCM"
    return code


def _decimal(value: float | None) -> DSfloat | None:
    return None if value is None else DSfloat(float(value), auto_format=True)
